"""`classify` and `align`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dsn_speech.cli import options as o
from dsn_speech.cli.labels import print_results
from dsn_speech.cli.printing import bar, messages


class FormatName(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    textgrid = "textgrid"
    eaf = "eaf"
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
            help="Copy each recording's labels to a TextGrid or ELAN file in --out, and predict "
            "their gaps, for you to correct.",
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
            help="No label under this probability. Default: 0 for clips, and with --find each "
            "keyword's own.",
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
    print_results(results, writing)


def align(
    audio: Annotated[
        Path,
        typer.Argument(
            metavar="DIR|AUDIO", help="Recordings with a transcript beside each, or one."
        ),
    ],
    phones: Annotated[
        str | None,
        typer.Argument(
            metavar="[PHONES]",
            help="In place of a transcript: phones such as 'hh ah l ow', or a file of them.",
        ),
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(
            "--text", metavar="WORDS", help="One recording's transcript, or a file of it."
        ),
    ] = None,
    transcripts: o.Transcripts = o.TranscriptKind.auto,
    dictionary: o.Dictionary = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Align no transcript with a lower fit. Default: 0.48."),
    ] = None,
    model: o.ModelFile = None,
    kind: Annotated[
        FormatName | None,
        typer.Option(
            "--format", help="Default: textgrid for transcripts with --out, or else table."
        ),
    ] = None,
    out: Out = None,
    ipa: Ipa = False,
    pauses: Annotated[
        bool, typer.Option(help="Let silence fall between any two words or PHONES.")
    ] = True,
    tier: o.Tier = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    plot: Plot = None,
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Time the words and phones of transcripts, or a known phone sequence."""
    from dsn_speech.workflows.classifier import classifier_for
    from dsn_speech.workflows.labelling.aligning import AlignRequest, align_audio
    from dsn_speech.workflows.labelling.destinations import OutputOptions, usual_align_format
    from dsn_speech.workflows.options import corpus_settings

    usual = usual_align_format(out, has_phones=phones is not None)
    writing = OutputOptions(out, kind.value if kind else usual, plot=plot, overwrite=overwrite)
    reading = corpus_settings(
        tier=tier,
        transcripts=transcripts.value,
        dictionary=dictionary,
        channel=channel,
        encoding=encoding,
    )
    request = AlignRequest(audio, phones, text, pauses, threshold)
    classifier = classifier_for(model, device.value, ipa=ipa)
    writes_many = out is not None and audio.is_dir()
    with bar() if writes_many else messages() as progress:
        results = align_audio(classifier, request, reading, writing, progress)
        print_results(results, writing, names_each_file=not writes_many)
