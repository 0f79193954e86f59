"""Ranges for settings. pydantic enforces them where recipes and model files are read.

They import it only then, so that networks and training need nothing but torch and numpy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar


@dataclass(frozen=True)
class Settings:
    """A table of a recipe, in which an unknown key is an error."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}


@dataclass(frozen=True)
class Between:
    """Annotates a number with its lowest and highest values."""

    lowest: float
    highest: float

    def __get_pydantic_core_schema__(self, number: type, schema_of: Callable[[type], Any]) -> Any:
        from pydantic_core.core_schema import custom_error_schema

        kind = "a whole number" if number is int else "a number"
        return custom_error_schema(
            schema_of(number) | {"ge": self.lowest, "le": self.highest},
            "out_of_range",
            custom_error_message=f"Give {kind} from {self.lowest} to {self.highest}",
        )


class NotEmpty:
    """Annotates a tuple that needs at least one value."""

    def __get_pydantic_core_schema__(self, items: type, schema_of: Callable[[type], Any]) -> Any:
        return schema_of(items) | {"min_length": 1}
