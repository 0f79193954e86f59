"""What was wrong with a corpus, or left out of it, or is worth knowing."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dsn_speech.core.errors import DsnError, unreadable


@dataclass(frozen=True)
class Findings:
    """`problems` stop training. `counted` has a (cause, place) for each thing skipped or mended."""

    problems: tuple[DsnError, ...] = ()
    notes: tuple[str, ...] = ()
    counted: tuple[tuple[str, str], ...] = ()

    def __add__(self, later: "Findings") -> "Findings":
        return Findings(
            self.problems + later.problems, self.notes + later.notes, self.counted + later.counted
        )

    def remarks(self) -> list[str]:
        """The notes, and then a line for each cause that was counted."""
        places = defaultdict(list)
        for cause, place in self.counted:
            places[cause].append(place)
        counts = [f"{len(own)} {cause} (such as {own[0]})" for cause, own in places.items()]
        return [*self.notes, *counts]


class Log:
    """Collects one step's findings while it runs."""

    def __init__(self) -> None:
        self.problems: list[DsnError] = []
        self._notes: list[str] = []
        self._counted: list[tuple[str, str]] = []

    def problem(self, error: DsnError) -> None:
        self.problems.append(error)

    def note(self, text: str) -> None:
        self._notes.append(text)

    def count(self, cause: str, place: str) -> None:
        """`cause` follows a number, as in "recordings were skipped"."""
        self._counted.append((cause, place))

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Record a fault and go on, so that one pass finds them all."""
        try:
            yield
        except DsnError as error:
            self.problem(error)
        except OSError as error:
            self.problem(unreadable(error))

    def findings(self) -> Findings:
        return Findings(tuple(self.problems), tuple(self._notes), tuple(self._counted))
