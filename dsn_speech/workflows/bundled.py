"""The recipes that come with the package."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BundledRecipe:
    name: str
    description: str
    path: Path


def bundled_recipes() -> dict[str, BundledRecipe]:
    """By name. `run` and `benchmark` take such a name, and `path` has the TOML to start from."""
    recipes = {}
    for name, path in bundled_paths().items():
        description = tomllib.loads(path.read_text(encoding="utf-8"))["description"]
        recipes[name] = BundledRecipe(name, description, path)
    return recipes


def bundled_paths() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds the recipes inside the package; a checkout holds them beside it.
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    return dict(sorted((path.stem, path) for path in folder.glob("*.toml")))
