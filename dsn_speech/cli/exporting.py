"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

import dsn_speech
from dsn_speech.cli import options as o
from dsn_speech.cli.printing import show


def export(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model file, a run folder, or english.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model as one ONNX file, which runs without torch."""
    path = dsn_speech.export(model, out, overwrite=overwrite)
    show(f"wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
