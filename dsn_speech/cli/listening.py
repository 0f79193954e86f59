"""`listen`."""

import json
import os
import sys
from enum import StrEnum
from io import BufferedReader
from typing import Annotated, cast

import typer

from dsn_speech.cli import options as o
from dsn_speech.cli.printing import messages
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.core.terminal import printable


class LineFormat(StrEnum):
    table = "table"
    json = "json"


def listen(
    model: Annotated[
        str, typer.Option("--model", metavar="FILE", help="A clip model's file or run folder.")
    ],
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[-]",
            help="Read 16-bit mono samples from standard input. Default: the microphone.",
            show_default=False,
        ),
    ] = None,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="Samples a second. Standard input needs it."),
    ] = None,
    microphone: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="A number or part of a name, from python -m sounddevice.",
            show_default=False,
        ),
    ] = "",
    kind: Annotated[
        LineFormat, typer.Option("--format", help="How to write each keyword's line.")
    ] = LineFormat.table,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="One probability for all. Default: each keyword's own."),
    ] = None,
    device: o.Device = o.DeviceName.cpu,
) -> None:
    """Print each keyword as it is said: its start, end, label and probability."""
    _check_source(source, rate, microphone)
    try:
        from dsn_speech.workflows.classifier import load
        from dsn_speech.workflows.listening import listen_to_microphone, listen_to_pipe

        classifier = load(model, device=device.value)
        if source and rate is not None:
            pipe = cast(BufferedReader, sys.stdin.buffer)
            events = listen_to_pipe(classifier, pipe, rate, threshold, messages())
        else:
            events = listen_to_microphone(classifier, microphone, rate, threshold, messages())
        for event in events:
            print(_line(event, kind), flush=True)
    except KeyboardInterrupt:  # It is the usual way to stop.
        pass
    except BrokenPipeError:  # What read our lines has had enough, as `head` soon has.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _check_source(source: str | None, rate: int | None, microphone: str) -> None:
    if source not in (None, "-"):
        raise DsnError(
            "is not a dash. listen reads the microphone, or with - standard input. To search a "
            "file, use `classify()` with `find`.",
            source,
        )
    if source and microphone:
        raise DsnError("- reads standard input, so --microphone has no use. Drop one.")
    if source and rate is None:
        raise DsnError("plain samples do not say their rate. Add it, such as --rate 16000.")
    if source and (sys.stdin is None or sys.stdin.isatty()):
        raise DsnError("nothing is piped in. Pipe 16-bit mono samples, or drop the dash.")


def _line(event: Segment, kind: LineFormat) -> str:
    probability = round(event.probability or 0, 4)
    if kind is LineFormat.json:
        values = {"start": event.start, "end": event.end, "label": event.label}
        return json.dumps(values | {"probability": probability}, ensure_ascii=False)
    label = printable(event.label).replace("\n", "\\n")
    return f"{event.start:.2f}\t{event.end:.2f}\t{label}\t{probability:.2f}"
