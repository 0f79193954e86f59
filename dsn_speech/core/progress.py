"""How long jobs report what they are doing."""

from typing import Self


class Progress:
    """Ignores every report. A subclass shows them, for as long as it is entered."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def begin(self, what: str, steps: int) -> None:
        """A stage of `steps` steps starts."""

    def step(self) -> None:
        """One step of the current stage is done."""

    def say(self, text: str) -> None:
        """A line worth keeping on the screen."""


QUIET = Progress()
