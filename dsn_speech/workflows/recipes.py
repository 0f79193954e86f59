"""Reading and writing recipes: TOML files of values, with overrides."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.presets import with_preset
from dsn_speech.core.settings import (
    CorpusSettings,
    Recipe,
)
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats.text import EncodingError, read_text
from dsn_speech.frontends.kinds import implied_by, needed_by, with_implied_kind
from dsn_speech.workflows.bundled import bundled_paths
from dsn_speech.workflows.options import Place, as_path
from dsn_speech.workflows.recipe_checks import Keys, checked_recipe
from dsn_speech.workflows.recipe_migration import migrate_recipe

_LISTS = {"width", "layers", "epochs", "context", "lower_context", "spacing", "readout_context"}
_LISTS |= {"words", "test_speakers", "encoder_layers"}
_CHOICES = {"task", "layout", "empty", "kind", "normalise", "state_labels", "preset", "hidden"}
_CHOICES |= {"readout", "fit", "scaling", "lower", "passes", "start", "optimiser", "precision"}
_CHOICES |= {"update", "encoder_precision", "transcripts"}


# Values by dotted key, as in {"model.width": 256}, or in tables, as in {"model": {"width": 256}}.
Overrides = Mapping[str, Any]


def recipe_as_toml(recipe: Recipe) -> str:
    """Every value, so that later changes to the defaults do not change the experiment."""
    return tomli_w.dumps(recipe.as_tables())


def data_folder(recipe: Recipe, data: Place | None) -> Path:
    if data is not None:
        return as_path(data, "data")
    if recipe.corpus.layout != "demo":
        raise DsnError(f"recipe {recipe.name!r} needs a corpus. Give its folder with `data`.")
    return DEMO


def with_corpus_options(recipe: Recipe, options: CorpusSettings) -> Recipe:
    """Those of the `options` that are not at their defaults replace the recipe's own."""
    default = asdict(CorpusSettings())
    given = {key: value for key, value in asdict(options).items() if value != default[key]}
    _anchor_paths({"corpus": given}, Path())
    return replace(recipe, corpus=replace(recipe.corpus, **given))


def load_recipe(name: Place, overrides: Overrides | None = None) -> Recipe:
    """A bundled recipe or a TOML file."""
    bundled = bundled_paths()
    path = bundled.get(str(name).lower()) or as_path(name, "recipe")
    if path.is_dir():
        raise DsnError(
            "is a folder, where a recipe belongs. Give a bundled name or a TOML file, such as a "
            "run's recipe.toml.",
            path,
        )
    if not path.is_file():
        cure = suggest(str(name), bundled)
        raise DsnError(f"is neither a file nor a bundled recipe. {cure}", str(name))
    try:
        text = read_text(path, limit=limits.RECIPE_BYTES)
    except EncodingError as error:
        raise DsnError("is not UTF-8 text. Save it as UTF-8.", path, error.line) from None
    try:
        values = _tidy(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise DsnError(
            f"is not TOML: {error}. Write key = value, with text in straight quotes, "
            "and a point in decimals.",
            path,
            int(line[1]) if line else None,
        ) from None
    _anchor_paths(values, path.parent)
    migrate_recipe(values)
    return build_recipe({"name": path.stem} | values, overrides, path=path, text=text)


def build_recipe(
    values: Mapping[str, Any],
    overrides: Overrides | None = None,
    *,
    path: Path | None = None,
    text: str = "",
) -> Recipe:
    """From a recipe's tables. Errors name a line of `text`, which was read from `path`."""
    changes = flattened(overrides)
    features = {keys[-1]: value for keys, value in changes.items() if keys[0] == "features"}
    changes = flattened(implied_by(features)) | changes
    try:
        values = _overridden(_tidy(values), changes)
    except (AttributeError, TypeError):
        raise DsnError(
            "a value stands where a table belongs. Write keys such as model.width = 512.", path
        ) from None
    return checked_recipe(values, changes, path, text)


def flattened(overrides: Overrides | None) -> dict[Keys, Any]:
    """Each value under its path of keys, as TOML would give it."""
    if not isinstance(overrides or {}, Mapping):
        raise DsnError('`overrides` is not a dict. Give one such as {"model.width": 256}.')
    changes: dict[Keys, Any] = {}
    for key, value in (overrides or {}).items():
        keys = tuple(_tidy_key(str(key).strip()).split("."))
        if isinstance(value, Mapping):
            changes |= {(*keys, *inner): own for inner, own in flattened(value).items()}
        else:
            changes[keys] = plain_value(value)
    return changes


def plain_value(value: Any) -> Any:
    """A path as text, and numpy's values and ranges as Python's numbers and lists."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return (
        np.asarray(value).tolist() if isinstance(value, np.generic | np.ndarray | range) else value
    )


def _overridden(values: dict[str, Any], changes: Mapping[Keys, Any]) -> dict[str, Any]:
    """`values` with the `changes`, and with each preset's own values under those of its table."""
    values["features"] = with_implied_kind(values.get("features", {}))
    # The file's [model] was written for its own preset, and would spoil another.
    presets = values.setdefault("presets", {})
    model = values.pop("model", {})
    own = model.get("preset", "tuned")
    presets[own] = presets.get(own, {}) | model
    chosen = str(changes.get(("model", "preset"), own)).lower()
    table = presets.pop(chosen, {})
    values |= {"model": {}, "presets": {}}  # These collect the changes to the models.
    for keys, value in changes.items():
        tables = ("model", *keys[2:-1]) if keys[:2] == ("presets", chosen) else keys[:-1]
        holder = values
        for key in tables:
            holder = holder.setdefault(key, {})
        holder.update(_tidy({keys[-1]: value}))
    _anchor_paths(values, Path())
    values["model"] = with_preset(chosen, table, values["model"])
    values["augment"] = needed_by(values["features"]) | values.get("augment", {})
    values["presets"] = {
        name: with_preset(name, presets.get(name, {}), values["presets"].get(name))
        for name in presets | values["presets"]
    }
    return values


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Make paths absolute, so that the copy of the recipe in a run folder still finds them."""
    corpus = values.get("corpus")
    places = [(corpus, "map"), (corpus, "background"), (corpus, "dictionary"), (values, "base")]
    for table, key in places:
        if (
            isinstance(table, dict)
            and isinstance(table.get(key), str)
            and table[key] not in ("", "english")
        ):
            table[key] = str((folder / table[key]).absolute())
    features = values.get("features")
    encoder = features.get("encoder") if isinstance(features, dict) else None
    if encoder and isinstance(encoder, str) and (folder / encoder).is_dir():
        values["features"]["encoder"] = str((folder / encoder).absolute())


def _tidy(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keys and choices in any letter case, and a lone value where a list is allowed."""
    tidy: dict[str, Any] = {}
    for key, value in values.items():
        key = _tidy_key(key)
        if key in tidy:
            raise DsnError(f"{key} is given twice. Keep one.")
        if isinstance(value, Mapping):
            value = _tidy(value)
        elif key in _LISTS and not isinstance(value, list | tuple):
            value = [value]
        elif key in _CHOICES and isinstance(value, str):
            value = value.strip().lower()
        tidy[key] = value
    return tidy


def _tidy_key(key: str) -> str:
    return key.lower().replace("-", "_")
