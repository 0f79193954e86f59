"""Results go to standard output, progress to standard error. Users' text is never markup."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from dsn_speech.core.progress import QUIET, Progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Text in which control characters are spelled out, so that they cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def print_table(table: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> None:
    """Columns are right-aligned, except those numbered in `left`."""
    cells = [[plain(cell).replace("\n", "\\n") for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            c.ljust(w) if i in left else c.rjust(w)
            for i, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def print_scores(results: Mapping[str, Any]) -> None:
    from dsn_speech.workflows.report.tables import about_set, score_table

    print_table(score_table(results))
    print(plain(f"{about_set(results)}; {results['utterances']} utterances"))
    if "clip_error" in results:
        print(f"accuracy: {100 - results['clip_error']:.2f}%")
    if boundaries := results.get("boundaries"):
        shares = ", ".join(
            f"{key.split('_')[1]} ms: {value:.1f}%"
            for key, value in boundaries.items()
            if "within" in key
        )
        print(
            f"aligned boundaries within {shares}; "
            f"mean offset {boundaries['mean_offset_ms']:+.1f} ms"
        )
    if unseen := results["unseen_labels"]:
        print(
            plain(
                "not among the model's labels, so counted as errors: "
                + ", ".join(f"{k} ({n})" for k, n in unseen.items())
            )
        )
    for note in results["notes"]:
        print(plain(f"note: {note}"))


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    bar = rich.Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )
    task = bar.add_task("reading", total=None)

    class Bar(Progress):
        def begin(self, what: str, steps: int) -> None:
            bar.reset(task, total=steps, description=what)

        def step(self) -> None:
            bar.advance(task)

        def say(self, text: str) -> None:
            console.out(plain(text), highlight=False)

    with bar:
        yield Bar() if shown else QUIET
