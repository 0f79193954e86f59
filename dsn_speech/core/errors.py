"""The one exception that bad input raises."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path


class DsnError(ValueError):
    """A fault in the user's input. The message gives the cause, then the cure."""

    def __init__(self, message: str, path: Path | str | None = None, line: int | None = None):
        super().__init__(message, path, line)
        self.message = message
        self.path = path
        self.line = line

    def __str__(self) -> str:
        if self.path is None:
            return self.message
        place = f"{self.path}:{self.line}" if self.line else str(self.path)
        return f"{place}: {self.message}"


def unreadable(error: OSError) -> DsnError:
    return DsnError(f"{error.strerror}. Make it readable.", error.filename)


def require(condition: bool, otherwise: str) -> None:
    """For the parts of a stored file. Whoever opened it names the file and the cure."""
    if not condition:
        raise ValueError(otherwise)


def suggest(name: str, known: Iterable[str]) -> str:
    """The cure for an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    swapped = [other for other in names if sorted(other) == sorted(name.lower())]
    nearest = get_close_matches(name.lower(), swapped, n=1) or get_close_matches(
        name.lower(), names, n=1
    )
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def listed(names: Sequence[str], most: int) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def diverged() -> DsnError:
    return DsnError("training diverged. Lower model.learning_rate.")
