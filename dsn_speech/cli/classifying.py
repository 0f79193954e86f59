"""`classify` and `align`."""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsn_speech.cli import options as o
from dsn_speech.cli.printing import in_options, messages, warn
from dsn_speech.core.errors import DsnError
from dsn_speech.core.terminal import aligned_columns, printable

if TYPE_CHECKING:
    from dsn_speech.workflows.labelling.destinations import OutputOptions
    from dsn_speech.workflows.labelling.writing import Labelled


class FormatName(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    textgrid = "textgrid"
    ctm = "ctm"
    audacity = "audacity"


Format = Annotated[FormatName, typer.Option("--format", help="How to write the labels.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write a file for each recording here, instead of printing."),
]
Ipa = Annotated[bool, typer.Option("--ipa", help="Write English phones in IPA.")]
Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE.png", help="Draw the spectrogram, boundaries and posteriors."),
]


def classify(
    audio: Annotated[
        list[Path], typer.Argument(metavar="AUDIO...", help="Recordings, or folders of them.")
    ],
    model: o.ModelFile = None,
    kind: Format = FormatName.table,
    out: Out = None,
    ipa: Ipa = False,
    fill: Annotated[
        bool,
        typer.Option(
            "--fill",
            help="Copy each recording's labels to a TextGrid in --out, and predict their gaps.",
        ),
    ] = False,
    tier: o.Tier = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    plot: Plot = None,
    posteriors: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save frame posteriors here, as .npz.")
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, metavar="K", help="For clips: list the K likeliest classes.")
    ] = 1,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            help="No label under this probability. Default: 0 for clips, 0.5 with --find.",
        ),
    ] = None,
    find: Annotated[
        bool,
        typer.Option("--find", help="Search for a clip model's keywords. Long audio always is."),
    ] = False,
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Label recordings: timed phones, a class for each clip, or keywords."""
    from dsn_speech.workflows.classifier import classifier_for
    from dsn_speech.workflows.labelling.destinations import OutputOptions
    from dsn_speech.workflows.labelling.jobs import classify_recordings
    from dsn_speech.workflows.options import corpus_settings

    writing = OutputOptions(out, kind.value, top, fill, plot, posteriors, overwrite)
    results = classify_recordings(
        classifier_for(model, device.value, ipa=ipa),
        audio,
        corpus_settings(tier=tier, channel=channel, encoding=encoding),
        writing,
        messages(),
        threshold=threshold,
        find=find,
    )
    _print_as_they_come(results, writing)


def align(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", help="One recording.")],
    phones: Annotated[
        str,
        typer.Argument(
            metavar="PHONES", help="Its phones, such as 'hh ah l ow', or a file of them."
        ),
    ],
    model: o.ModelFile = None,
    kind: Format = FormatName.table,
    out: Out = None,
    ipa: Ipa = False,
    pauses: Annotated[bool, typer.Option(help="Let silence fall between any two phones.")] = True,
    tier: o.Tier = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    plot: Plot = None,
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Time a known phone sequence."""
    from dsn_speech.workflows.classifier import classifier_for
    from dsn_speech.workflows.labelling.destinations import OutputOptions
    from dsn_speech.workflows.labelling.jobs import align_file
    from dsn_speech.workflows.options import corpus_settings

    writing = OutputOptions(out, kind.value, plot=plot, overwrite=overwrite)
    labelled = align_file(
        classifier_for(model, device.value, ipa=ipa),
        audio,
        phones,
        corpus_settings(tier=tier, channel=channel, encoding=encoding),
        writing,
        messages(),
        pauses=pauses,
    )
    _print_as_they_come([labelled], writing)


def _print_as_they_come(results: Iterable["Labelled | DsnError"], writing: "OutputOptions") -> None:
    """Labels that went to no file are printed. The exit status says whether any file was bad."""
    from dsn_speech.formats.predictions import rows, write_prediction

    any_failed = False
    is_first = True
    clips = []
    for result in results:
        if isinstance(result, DsnError):
            any_failed = True
            continue
        for path in result.written:
            warn(f"wrote {path}")
        if writing.out:
            continue
        said = replace(result.prediction, notes=tuple(map(in_options, result.prediction.notes)))
        if writing.kind != "table":
            text = write_prediction(
                said, writing.kind, top=writing.top, header=is_first, name=result.name
            )
            print(text, end="")
        elif said.segments is None:
            for file, _, _, label, probability in rows(said, writing.top):
                clips.append([file, label or "(none)", f"{probability:.2f}"])
        else:
            if not is_first:
                print()
            print(_segments_table(said.file, rows(said)))
        is_first = False
    if clips:
        print(aligned_columns([["file", "label", "probability"], *clips], left=(0, 1)))
    raise typer.Exit(1 if any_failed else 0)


def _segments_table(file: str, rows: list[tuple[str, float, float, str, float]]) -> str:
    if not rows:
        return printable(f"{file}: nothing found")
    table = [["start", "end", "label", "probability"]]
    for _, start, end, label, probability in rows:
        table.append([f"{start:.2f}", f"{end:.2f}", label, f"{probability:.2f}"])
    return f"{printable(file)}\n{aligned_columns(table, left=(2,))}"
