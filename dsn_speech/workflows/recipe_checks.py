"""Checking a recipe's values against the settings, and naming the line and cure of a mistake."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.model_settings import GROUPS, grouped
from dsn_speech.core.presets import PRESETS
from dsn_speech.core.settings import Recipe
from dsn_speech.frontends.kinds import check_features

# The path to a value, such as ("model", "width").
Keys = tuple[str, ...]


def checked_recipe(
    values: dict[str, Any], overridden: Collection[Keys], path: Path | None, text: str
) -> Recipe:
    """`values` came from the `text` of the file at `path`, but for the `overridden` ones."""

    def fault(message: str, keys: Keys) -> DsnError:
        if keys in overridden:
            return DsnError(message, "`overrides`")
        return _located(message, keys[-1], path, text)

    default = Recipe().as_tables() | {"presets": dict.fromkeys(PRESETS)}
    known = [".".join(keys) for keys in _keys_in(default)]
    for keys in _keys_in(values):
        as_model = ("model", *keys[2:]) if keys[0] == "presets" and keys[2:] else keys
        if ".".join(as_model) not in known:
            raise fault(f"unknown key {'.'.join(keys)!r}. {_nearest(as_model, known)}", keys)
    models = {
        "model": grouped(values["model"]),
        "presets": {name: grouped(table) for name, table in values["presets"].items()},
    }
    try:
        recipe = TypeAdapter(Recipe).validate_python(values | models)
    except ValidationError as error:
        raise fault(*_explained(error.errors()[0])) from None
    try:
        check_features(recipe.features)
    except DsnError as error:
        raise fault(*_in_table(("features",), error.message)) from None
    return recipe


def _keys_in(table: Mapping[str, Any]) -> Iterator[Keys]:
    for key, value in table.items():
        yield (key,)
        if isinstance(value, Mapping):
            yield from ((key, *inner) for inner in _keys_in(value))


def _nearest(keys: Keys, known: Sequence[str]) -> str:
    elsewhere = [key for key in known if key.endswith(f".{keys[-1]}")]
    return f"Did you mean {elsewhere[0]!r}?" if elsewhere else suggest(".".join(keys), known)


def _explained(error: Any) -> tuple[str, Keys]:
    """A message for one of pydantic's errors, and the keys at fault."""
    keys = tuple(key for key in error["loc"] if isinstance(key, str) and key not in GROUPS)
    if error["type"] == "value_error":
        return _in_table(keys, str(error["ctx"]["error"]))
    message = f"{'.'.join(keys)} is {error['input']!r}. {error['msg']}."
    if isinstance(error["loc"][-1], int) and re.fullmatch(r"[\d ]+(,[\d ]+)+", str(error["input"])):
        message += f" A list goes in brackets: [{error['input']}]."
    return message, keys


def _in_table(table: Keys, cause: str) -> tuple[str, Keys]:
    """For a `cause` that starts with the key at fault."""
    return f"in [{'.'.join(table)}], {cause}", (*table, cause.split()[0])


def _located(message: str, key: str, path: Path | None, text: str) -> DsnError:
    pattern = re.compile(rf"\s*(\[|[\w.]*\.)?{re.escape(key)}\s*[=\]]", re.IGNORECASE)
    lines = [n for n, line in enumerate(text.split("\n"), start=1) if pattern.match(line)]
    return DsnError(message, path if lines else None, lines[0] if len(lines) == 1 else None)
