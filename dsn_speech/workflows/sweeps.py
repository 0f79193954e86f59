"""The rows that a benchmark trains: each model, with each combination of the swept values."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.settings import Recipe
from dsn_speech.workflows.recipes import Overrides, flattened, plain_value

# The values to try, by dotted key, as in {"model.width": [256, 512]}.
Sweep = Mapping[str, Iterable[Any]]

_MOST_COMBINATIONS = 1000
_HAVE_THEIR_OWN_ARGUMENT = {"seed": "`seeds`", "model.preset": "`models`"}


@dataclass(frozen=True)
class Variant:
    """One row's recipe. `swept` has those of the swept values that apply to its model."""

    recipe: Recipe
    swept: dict[str, Any]


def checked_sweep(sweep: Sweep | None) -> dict[str, list[Any]]:
    if not isinstance(sweep or {}, Mapping):
        raise DsnError('`sweep` is not a dict. Give one such as {"model.width": [256, 512]}.')
    values: dict[str, list[Any]] = {}
    for keys, given in flattened(sweep).items():
        key = ".".join(keys)
        if key in _HAVE_THEIR_OWN_ARGUMENT:
            raise DsnError(f"`sweep` cannot vary {key}. Use {_HAVE_THEIR_OWN_ARGUMENT[key]}.")
        if key == "task":
            raise DsnError("`sweep` cannot vary the task. Run a benchmark for each.")
        is_several = isinstance(given, Iterable) and not isinstance(given, str)
        values[key] = []
        for value in map(plain_value, given if is_several else [given]):
            if value not in values[key]:
                values[key].append(value)
            if len(values[key]) > _MOST_COMBINATIONS:
                break
        if not values[key]:
            raise DsnError(f"`sweep` has no values for {key}. Give one or more.")
    if (count := math.prod(map(len, values.values()))) > _MOST_COMBINATIONS:
        raise DsnError(
            f"`sweep` has {count} combinations or more. Give at most {_MOST_COMBINATIONS}."
        )
    return values


def variants(
    recipe_with: Callable[[Overrides], Recipe],
    presets: Sequence[str],
    sweep: Mapping[str, Sequence[Any]],
) -> list[Variant]:
    """All are checked here, before any is trained. A key of [model] varies in every preset."""
    for keys in (key.split(".") for key in sweep):
        if keys[0] == "presets" and not set(keys[1:2]) & set(presets):
            raise DsnError(
                f"`sweep` varies {'.'.join(keys)}, which is of no model that runs. "
                "Add it to `models`."
            )
    rows = []
    for preset in presets:
        own = f"presets.{preset}."
        keys = [key for key in sweep if key.startswith(own) or not key.startswith("presets.")]
        for values in itertools.product(*(sweep[key] for key in keys)):
            swept = dict(zip(keys, values, strict=True))
            changes = {
                own + key.removeprefix("model.") if key.startswith("model.") else key: value
                for key, value in swept.items()
            }
            try:
                recipe = recipe_with(changes)
            except DsnError as error:
                raise DsnError(error.message.replace(own, "model."), "`sweep`") from None
            rows.append(Variant(replace(recipe.using(preset), presets={}), swept))
    for key in sweep:
        _require_an_effect(key, [row.recipe.model for row in rows if key in row.swept])
    return rows


def _require_an_effect(key: str, models: Sequence[ModelSettings]) -> None:
    if all(key.rpartition(".")[2] in model.unused_keys for model in models):
        raise DsnError(
            f"`sweep` varies {key}, which none of these models reads, so its rows would be the "
            f"same. Drop it, or change how they train (now by {models[0].descent}, with passes = "
            f"{models[0].stacking.passes!r})."
        )
