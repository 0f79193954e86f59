"""Recipes: TOML files of values, with overrides, checked against the settings."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import TypeAdapter, ValidationError

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.settings import (
    PRESETS,
    AugmentSettings,
    CorpusSettings,
    FeatureSettings,
    LabelSettings,
    ModelSettings,
    Settings,
    preset_values,
)
from dsn_speech.corpora.layouts import DEMO
from dsn_speech.formats.text import EncodingError, read_text

_LISTS = ("width", "epochs", "context", "lower_context", "words", "test_speakers")
_CHOICES = {"task", "layout", "empty", "kind", "normalise", "state_labels", "preset", "hidden"}
_CHOICES |= {"readout", "fit", "scaling", "lower", "passes", "start", "optimiser", "precision"}


@dataclass(frozen=True)
class Recipe(Settings):
    """`model` is the one that `run` trains. `presets` holds the others that `benchmark` trains."""

    name: str = ""
    description: str = ""
    task: Literal["phones", "clips", "vectors"] = "phones"
    seed: int = field(default=0, metadata={"range": (0, 2**32)})
    base: str = ""
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    presets: dict[str, ModelSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features.kind == "npy" and (self.augment.copies or self.task != "phones"):
            raise DsnError(
                "your own features need task = 'phones' and augment.copies = 0. Set them."
            )

    def using(self, preset: str) -> "Recipe":
        """This recipe with another model. Its features and labels stay the same."""
        if preset == self.model.preset:
            return self
        model = self.presets.get(preset) or ModelSettings(**preset_values(preset))
        return replace(self, model=model)

    def to_toml(self) -> str:
        """Every value, so that later changes to the defaults do not change the experiment."""
        return tomli_w.dumps({key: value for key, value in asdict(self).items() if value != {}})


def bundled_recipes() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds the recipes inside the package; a checkout holds them beside it.
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def data_folder(recipe: Recipe, data: Path | None) -> Path:
    if data is None and recipe.corpus.layout != "demo":
        raise DsnError(f"recipe {recipe.name!r} needs a corpus. Give its folder with --data DIR.")
    return data or DEMO


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """A bundled recipe or a TOML file, with KEY=VALUE overrides."""
    bundled = bundled_recipes()
    path = bundled.get(name.lower(), Path(name))
    if not path.is_file():
        raise DsnError(f"is neither a file nor a bundled recipe. {suggest(name, bundled)}", name)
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
    return build_recipe({"name": path.stem} | values, overrides, path=path, text=text)


def build_recipe(
    values: Mapping[str, Any],
    overrides: Sequence[str] = (),
    *,
    path: Path | None = None,
    text: str = "",
) -> Recipe:
    values = _tidy(values)
    changes = dict(map(_parse_override, overrides))
    try:
        # The file's [model] was written for its own preset, and would spoil another.
        presets, model = values.setdefault("presets", {}), values.pop("model", {})
        own = model.get("preset", "tuned")
        presets[own] = presets.get(own, {}) | model
        chosen = str(changes.get(("model", "preset"), own)).lower()
        values["model"] = presets.pop(chosen, {})
        for keys, value in changes.items():
            holder = values
            for key in ("model", *keys[2:-1]) if keys[:2] == ("presets", chosen) else keys[:-1]:
                holder = holder.setdefault(key, {})
            holder.update(_tidy({keys[-1]: value}))
        _anchor_paths(values, Path())
        values["model"] = preset_values(chosen) | values["model"]
        values["presets"] = {name: preset_values(name) | table for name, table in presets.items()}
    except (AttributeError, TypeError):
        raise DsnError(
            "a value stands where a table belongs. Write keys such as model.width = 512.", path
        ) from None
    try:
        return TypeAdapter(Recipe).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        keys = tuple(key for key in first["loc"] if isinstance(key, str))
        raise _explain(first, keys, *(("--set", "") if keys in changes else (path, text))) from None


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Make paths absolute, so that the copy of the recipe in a run folder still finds them."""
    corpus = values.get("corpus")
    for table, key in ((corpus, "map"), (corpus, "background"), (values, "base")):
        if (
            isinstance(table, dict)
            and isinstance(table.get(key), str)
            and table[key] not in ("", "english")
        ):
            table[key] = str((folder / table[key]).absolute())


def _tidy(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keys and choices in any letter case, and a lone value where a list is allowed."""
    tidy: dict[str, Any] = {}
    for key, value in values.items():
        key = key.lower().replace("-", "_")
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


def _parse_override(text: str) -> tuple[tuple[str, ...], Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise DsnError(f"--set {text!r} has no value. Write KEY=VALUE, such as model.width=256.")
    keys = tuple(key.lower().replace("-", "_").split("."))
    try:
        return keys, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return keys, value


def _explain(error: Any, keys: tuple[str, ...], path: Path | str | None, text: str) -> DsnError:
    name = ".".join(keys)
    if error["type"] == "unexpected_keyword_argument":
        known = _known_keys()
        wanted = ".".join(("model", *keys[2:]) if keys[0] == "presets" else keys)
        elsewhere = [key for key in known if key.endswith(f".{keys[-1]}")]
        cure = f"Did you mean {elsewhere[0]!r}?" if elsewhere else suggest(wanted, known)
        message = f"unknown key {name!r}. {cure}"
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
        message, keys = (f"in [{name}], {cause}" if name else cause), (cause.split()[0],)
    else:
        message = f"{name} is {error['input']!r}. {error['msg']}."
    pattern = re.compile(rf"\s*(\[|[\w.]*\.)?{re.escape(keys[-1])}\s*[=\]]", re.IGNORECASE)
    lines = [n for n, line in enumerate(text.split("\n"), start=1) if pattern.match(line)]
    return DsnError(
        message, path if lines or not text else None, lines[0] if len(lines) == 1 else None
    )


def _known_keys() -> list[str]:
    default, keys = Recipe(), [f"presets.{name}" for name in PRESETS]
    for item in fields(default):
        value = getattr(default, item.name)
        keys.append(item.name)
        if is_dataclass(value):
            keys += [f"{item.name}.{inner.name}" for inner in fields(value)]
    return keys
