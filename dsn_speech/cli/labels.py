"""Printing what `classify` and `align` found, as it comes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

import typer

from dsn_speech.cli.printing import in_options, warn
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Prediction
from dsn_speech.core.terminal import aligned_columns, printable

if TYPE_CHECKING:
    from dsn_speech.workflows.labelling.destinations import OutputOptions
    from dsn_speech.workflows.labelling.jobs import Result
    from dsn_speech.workflows.labelling.review import Doubt

_DOUBTS_SHOWN = 10
_LONGEST_LABELS = 40


def print_results(
    results: Iterable["Result"], writing: "OutputOptions", *, names_each_file: bool = True
) -> NoReturn:
    """Labels that went to no file are printed. The exit status says whether any file was bad."""
    from dsn_speech.formats.predictions import rows, write_prediction
    from dsn_speech.workflows.labelling.review import Review

    failed = 0
    done = 0
    clips = []
    for result in results:
        if isinstance(result, DsnError):
            failed += 1
            continue
        for path in result.written if names_each_file or isinstance(result, Review) else ():
            warn(f"wrote {path}")
        if isinstance(result, Review):
            if writing.fill and result.doubts:
                print(_doubts_table(result.doubts))
            continue
        done += 1
        if writing.out:
            continue
        said = replace(result.prediction, notes=tuple(map(in_options, result.prediction.notes)))
        if writing.kind != "table":
            text = write_prediction(
                said, writing.kind, top=writing.top, header=done == 1, name=result.name
            )
            print(text, end="")
        elif said.segments is None:
            for file, _, _, label, probability in rows(said, writing.top):
                clips.append([file, label or "(none)", f"{probability:.2f}"])
        else:
            print(("\n" if done > 1 else "") + _segments_table(said))
    if clips:
        print(aligned_columns([["file", "label", "probability"], *clips], left=(0, 1)))
    if not names_each_file:
        warn(f"aligned {done} of {done + failed} recordings, in {writing.out}")
    raise typer.Exit(1 if failed else 0)


def _segments_table(said: Prediction) -> str:
    from dsn_speech.formats.predictions import table_of

    headings, *rows = table_of(said)
    if not rows:
        return printable(f"{said.file}: nothing found")
    shown = [place for place, name in enumerate(headings) if name not in ("file", "duration")]
    table = [
        [row[n] if isinstance(row[n], str) else f"{row[n]:.2f}" for n in shown]
        for row in (headings, *rows)
    ]
    title = said.file if said.fit is None else f"{said.file} (fit {said.fit:.2f})"
    return f"{printable(title)}\n{aligned_columns(table, left=(2, 4, 5))}"


def _doubts_table(doubts: Sequence["Doubt"]) -> str:
    table = [["file", "start", "end", "probability", "labels"]]
    for file, start, end, labels, probability in doubts[:_DOUBTS_SHOWN]:
        numbers = (f"{number:.2f}" for number in (start, end, probability))
        table.append([file, *numbers, labels[:_LONGEST_LABELS]])
    return f"least certain, and so to review first:\n{aligned_columns(table, left=(0, 4))}"
