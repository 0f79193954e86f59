"""`evaluate`, `check` and `features`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import dsn_speech
from dsn_speech.cli import options as o
from dsn_speech.cli.printing import bar, show, show_json


class Split(StrEnum):
    train = "train"
    dev = "dev"
    test = "test"
    all = "all"


def evaluate(
    data: o.CorpusFolder,
    model: o.ModelFile = None,
    as_json: o.AsJson = False,
    split: Annotated[
        Split | None,
        typer.Option(help="Default: test, or else all, less what the model was trained on."),
    ] = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    transcripts: o.Transcripts = o.TranscriptKind.auto,
    dictionary: o.Dictionary = None,
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    device: o.Device = o.DeviceName.auto,
) -> None:
    """Score a model on labelled recordings."""
    result = dsn_speech.evaluate(
        data,
        model,
        split=split.value if split else None,
        **o.corpus_arguments(tier, label_map, empty, pattern, channel, encoding),
        transcripts=transcripts.value,
        dictionary=dictionary,
        device=device.value,
        progress=bar(),
    )
    if as_json:
        show_json(result.as_dict())
    else:
        show(result)


def check(
    data: o.CorpusFolder,
    as_json: o.AsJson = False,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    transcripts: o.Transcripts = o.TranscriptKind.auto,
    dictionary: o.Dictionary = None,
    channel: o.Channel = None,
    encoding: o.Encoding = "",
) -> None:
    """List a corpus's problems and contents, without training."""
    result = dsn_speech.check(
        data,
        **o.corpus_arguments(tier, label_map, empty, pattern, channel, encoding),
        transcripts=transcripts.value,
        dictionary=dictionary,
    )
    if as_json:
        show_json(result.as_dict())
    else:
        show(result)
    raise typer.Exit(1 if result.problems else 0)


def features(
    source: Annotated[Path, typer.Argument(metavar="AUDIO|DIR", help="A recording or a corpus.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE|DIR",
            help="A .npz for X and T, a .npy for X alone, or a folder for a .npy per utterance.",
        ),
    ],
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take the front end from this recipe.")
    ] = None,
    overrides: o.Changes = None,
    splice: Annotated[
        bool, typer.Option("--splice", help="Put each frame's context window in its row.")
    ] = False,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    overwrite: o.Overwrite = False,
) -> None:
    """Write features X and frame targets T as arrays."""
    saved = dsn_speech.save_features(
        source,
        out,
        recipe,
        overrides=o.parse_overrides(overrides),
        splice=splice,
        **o.corpus_arguments(tier, label_map, empty, pattern, channel, encoding),
        overwrite=overwrite,
        progress=bar(),
    )
    frames = f"{saved.frames} frames of {saved.values} values"
    show(f"wrote {saved.utterances} utterances, {frames}, to {saved.path}")
