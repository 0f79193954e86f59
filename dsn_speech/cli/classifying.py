"""`classify` and `align`."""

from collections.abc import Iterable
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsn_speech.cli import options as o
from dsn_speech.cli.printing import plain, print_table, warn
from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import CorpusSettings

if TYPE_CHECKING:
    from dsn_speech.core.records import Prediction
    from dsn_speech.workflows.classifier import Classifier
    from dsn_speech.workflows.labelling.outputs import Outputs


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
    from dsn_speech.workflows.labelling.filling import Filler
    from dsn_speech.workflows.labelling.outputs import Outputs, find_recordings

    if fill and kind not in (FormatName.table, FormatName.textgrid):
        raise DsnError(f"--fill writes TextGrids. Drop it, or --format {kind.value}.")
    classifier = _load(model, device, ipa)
    if top > 1 and classifier.model.task != "clips":
        raise DsnError("--top needs a clip model. For every phone's probability, use --posteriors.")
    inputs = find_recordings(audio, classifier)
    reading = CorpusSettings(tier=tier, encoding=encoding)
    filler = Filler(inputs.names, classifier.model, reading) if fill else None
    outputs = Outputs(
        classifier,
        inputs.names,
        "textgrid" if fill else kind.value,
        out,
        top,
        filler,
        plot,
        posteriors,
        channel,
        overwrite,
    )
    outputs.require_free()
    for note in inputs.notes(set(filler.label_files.values()) if filler else ()):
        warn(f"note: {note}")
    results = classifier.classify_files(
        inputs.names, threshold=threshold, find=find, channel=channel
    )
    _deliver(inputs.faults, results, outputs)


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
    from dsn_speech.core.records import Source
    from dsn_speech.corpora.label_files import read_phone_sequence
    from dsn_speech.corpora.recordings import extent
    from dsn_speech.workflows.labelling.outputs import Outputs

    reading = CorpusSettings(tier=tier, channel=channel or 0, encoding=encoding)
    classifier = _load(model, device, ipa)
    outputs = Outputs(
        classifier,
        {audio: Path(audio.stem)},
        kind.value,
        out,
        plot=plot,
        channel=channel,
        overwrite=overwrite,
    )
    outputs.require_free()
    length = extent(Source(audio, channel=reading.channel_index), classifier.settings)
    trained_tier = classifier.model.reading.get("tier", "")
    sequence, notes = read_phone_sequence(phones, reading, trained_tier, classifier.labels, length)
    for note in notes:
        warn(f"note: {note}")
    _deliver([], [classifier.align(audio, sequence, pauses=pauses, channel=channel)], outputs)


def _load(model: str | None, device: str, ipa: bool) -> "Classifier":
    from dsn_speech.workflows.classifier import load

    classifier = load(model, device=device)
    return classifier.in_ipa() if ipa else classifier


def _deliver(
    faults: list[DsnError], results: Iterable["Prediction | DsnError"], outputs: "Outputs"
) -> None:
    """A bad file is named and the rest go on. The exit status says whether any was bad."""
    from dsn_speech.formats.predictions import rows, write_prediction

    failed, printed, clips = 0, 0, []
    for result in chain(faults, results):
        try:
            if isinstance(result, DsnError):
                raise result
            paths, notes = outputs.write(result)
            for note in notes:
                warn(f"note: {result.file}: {note}")
            for path in paths:
                warn(f"wrote {path}")
        except DsnError as error:
            warn(f"error: {error}")
            failed += 1
            continue
        if outputs.folder:
            continue
        if outputs.kind != "table":
            print(
                write_prediction(
                    result,
                    outputs.kind,
                    top=outputs.top,
                    header=not printed,
                    name=outputs.name(result),
                ),
                end="",
            )
        elif result.segments is None:
            clips += [
                [file, label or "(none)", f"{p:.2f}"]
                for file, _, _, label, p in rows(result, outputs.top)
            ]
        else:
            print(
                plain(
                    "\n" * bool(printed) + result.file + ": nothing found" * (not result.segments)
                )
            )
            timed = [
                [f"{a:.2f}", f"{b:.2f}", label, f"{p:.2f}"] for _, a, b, label, p in rows(result)
            ]
            print_table(
                [["start", "end", "label", "probability"], *timed] if timed else [], left=(2,)
            )
        printed += 1
    if clips:
        print_table([["file", "label", "probability"], *clips], left=(0, 1))
    raise typer.Exit(1 if failed else 0)
