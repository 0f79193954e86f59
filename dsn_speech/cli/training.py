"""`train`, `run`, `benchmark` and `recipes`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import dsn_speech
from dsn_speech.cli import options as o
from dsn_speech.cli.printing import bar, show, warn
from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.terminal import aligned_columns


class ClassKind(StrEnum):
    auto = "auto"
    words = "words"
    other = "other"


RecipeName = Annotated[
    str,
    typer.Argument(
        metavar="RECIPE", help="A bundled recipe, such as demo or timit, or a TOML file."
    ),
]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The corpus.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder to write. Default: a new one in runs/."),
]


def train(
    data: o.CorpusFolder,
    out: Out = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    transcripts: o.Transcripts = o.TranscriptKind.auto,
    dictionary: o.Dictionary = None,
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    encoder: Annotated[
        str,
        typer.Option(
            metavar="auto|none|NAME|FOLDER",
            help="A pretrained encoder as the front end, such as openai/whisper-small. auto "
            "downloads openai/whisper-base once, and none keeps to MFCCs.",
        ),
    ] = "auto",
    base: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Stack on this model's frozen blocks: a file, english or none.",
        ),
    ] = None,
    classes: Annotated[
        ClassKind,
        typer.Option(
            help="For clips: words are told from all other sound. other: speakers, emotions or "
            "sounds. auto listens to the clips to choose."
        ),
    ] = ClassKind.auto,
    false_alarms: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="Take the classes for words, and let a search raise so many in an hour. "
            "Default: under one for each keyword.",
        ),
    ] = None,
    background: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For clips: audio that holds none of the classes."),
    ] = None,
    overrides: o.Changes = None,
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Train on your own labelled recordings or clips, with no recipe."""
    with _resumable():
        result = dsn_speech.train(
            data,
            out,
            **o.corpus_arguments(tier, label_map, empty, pattern, channel, encoding),
            transcripts=transcripts.value,
            dictionary=dictionary,
            encoder=encoder,
            base=base,
            classes=classes.value,
            background=background,
            false_alarms=false_alarms,
            overrides=o.parse_overrides(overrides),
            device=device.value,
            overwrite=overwrite,
            progress=bar(),
        )
    _show_run(result)


def run(
    recipe: RecipeName,
    data: Data = None,
    out: Out = None,
    overrides: o.Changes = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    transcripts: o.Transcripts = o.TranscriptKind.auto,
    dictionary: o.Dictionary = None,
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Train and score the model that a recipe describes.

    After an interruption, the same command resumes.
    """
    with _resumable():
        result = dsn_speech.run(
            recipe,
            data,
            out,
            overrides=o.parse_overrides(overrides),
            **o.corpus_arguments(tier, label_map, empty, pattern, channel, encoding),
            transcripts=transcripts.value,
            dictionary=dictionary,
            device=device.value,
            overwrite=overwrite,
            progress=bar(),
        )
    _show_run(result)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        warn("interrupted. The same command resumes.")
        raise typer.Exit(130) from None


def _show_run(result: "dsn_speech.RunResult") -> None:
    if result.processes == 1 or os.environ["RANK"] == "0":
        show(result)
        show(f"wrote {result.folder / 'model.safetensors'} and {result.folder / 'report.html'}")


def benchmark(
    recipe: RecipeName,
    data: Data = None,
    out: Out = None,
    models: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="Some of dsn,tuned,paper,tensor,kernel,dbn,mlp,tdnn. "
            "Default: all, or with --sweep the recipe's own.",
            show_default=False,
        ),
    ] = "",
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs of each model.")] = 1,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,C",
            help="Try each value of a recipe key, such as model.width=256,512. May be repeated.",
        ),
    ] = None,
    overrides: o.Changes = None,
    tier: o.Tier = "",
    label_map: o.LabelMap = None,
    empty: o.Empty = o.Gaps.auto,
    pattern: o.Pattern = "",
    transcripts: o.Transcripts = o.TranscriptKind.auto,
    dictionary: o.Dictionary = None,
    channel: o.Channel = None,
    encoding: o.Encoding = "",
    device: o.Device = o.DeviceName.auto,
    overwrite: o.Overwrite = False,
) -> None:
    """Compare DSNs, a DBN, an MLP and a TDNN on the same features."""
    with _resumable():
        result = dsn_speech.benchmark(
            recipe,
            data,
            out,
            models=models,
            seeds=seeds,
            sweep=o.parse_sweep(sweep),
            overrides=o.parse_overrides(overrides),
            **o.corpus_arguments(tier, label_map, empty, pattern, channel, encoding),
            transcripts=transcripts.value,
            dictionary=dictionary,
            device=device.value,
            overwrite=overwrite,
            progress=bar(),
        )
    show(result)
    show(f"wrote {result.folder / 'benchmark.json'} and {result.folder / 'report.html'}")
    if result.swept_keys:
        show(f"wrote {result.folder / 'sweep.png'} and {result.folder / 'sweep.pdf'}")


def recipes(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Print this recipe, to copy and change.")
    ] = None,
) -> None:
    """List the bundled recipes, or print one."""
    bundled = dsn_speech.bundled_recipes()
    if name is None:
        print(aligned_columns([[r.name, r.description] for r in bundled.values()], left=(0, 1)))
    elif name.lower() in bundled:
        print(bundled[name.lower()].path.read_text(encoding="utf-8"), end="")
    else:
        raise DsnError(f"no bundled recipe is named {name!r}. {suggest(name, bundled)}")
