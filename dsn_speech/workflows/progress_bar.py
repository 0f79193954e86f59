"""Showing progress on standard error."""

import sys
from collections.abc import Callable
from typing import Any, Self

from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.terminal import printable


class Messages(Progress):
    """Prints what a job says, after passing it through `wording`."""

    def __init__(self, wording: Callable[[str], str] = str):
        self._wording = wording

    def say(self, text: str) -> None:
        print(printable(self._wording(text)), file=sys.stderr, flush=True)


class ProgressBar(Messages):
    """Also draws a bar, if standard error is a terminal."""

    def __enter__(self) -> Self:
        from rich import progress as rich
        from rich.console import Console

        # Jupyter asks for colour, which rich would take to mean a terminal.
        console = Console(stderr=True, force_jupyter=False, force_terminal=sys.stderr.isatty())
        self._bar = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(),
            rich.TaskProgressColumn(),
            rich.TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._stage = self._bar.add_task("reading", total=None)
        self._bar.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._bar.__exit__(*exception)

    def begin(self, what: str, steps: int) -> None:
        self._bar.reset(self._stage, total=steps, description=what)

    def step(self) -> None:
        self._bar.advance(self._stage)

    def say(self, text: str) -> None:
        self._bar.console.out(printable(self._wording(text)), highlight=False)


def reporter(progress: bool | Progress) -> Progress:
    """What the `progress` argument of a public function stands for."""
    if isinstance(progress, Progress):
        return progress
    return ProgressBar() if progress else QUIET
