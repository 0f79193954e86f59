"""Options that several commands share."""

import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dsn_speech.core.errors import DsnError


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Gaps(StrEnum):
    auto = "auto"
    silence = "silence"
    ignore = "ignore"


class TranscriptKind(StrEnum):
    auto = "auto"
    words = "words"
    phones = "phones"
    letters = "letters"
    none = "none"


CorpusFolder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A corpus's folder, or a CSV manifest.")
]
Device = Annotated[
    DeviceName, typer.Option(help="Where to compute. auto takes a GPU if there is one.")
]
ModelFile = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="FILE",
        help="A model file or run folder. Default: the ready English model.",
    ),
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe key. May be repeated."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what is already at the output's place.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Tier = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="The Praat or ELAN tier that holds the labels.", show_default=False
    ),
]
LabelMap = Annotated[
    Path | None,
    typer.Option("--map", metavar="FILE", help="Lines of 'old new'. A label alone is ignored."),
]
Empty = Annotated[
    Gaps, typer.Option(help="What gaps between labels are. auto: silence if short and quiet.")
]
Pattern = Annotated[
    str,
    typer.Option(
        metavar="TEXT", help="Clips' file names, such as '{label}_{speaker}_*'.", show_default=False
    ),
]
Transcripts = Annotated[
    TranscriptKind,
    typer.Option(
        help="What transcripts hold. letters: a spelling in which each letter is a phone."
    ),
]
Dictionary = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Words and their phones, as for MFA or Kaldi. Default: CMUdict."
    ),
]
Channel = Annotated[
    int | None,
    typer.Option(
        min=1, max=1024, metavar="N", help="Read only this channel, from 1. Default: mix them all."
    ),
]
Encoding = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="Of text files that are not UTF-8 or UTF-16, such as cp1252.",
        show_default=False,
    ),
]


def corpus_arguments(
    tier: str, label_map: Path | None, empty: Gaps, pattern: str, channel: int | None, encoding: str
) -> dict[str, Any]:
    """The options for reading a corpus, as the public functions take them."""
    return {
        "tier": tier,
        "map": label_map,
        "empty": empty.value,
        "pattern": pattern,
        "channel": channel,
        "encoding": encoding,
    }


def parse_overrides(texts: list[str] | None) -> dict[str, Any]:
    """The values of --set, by key. One that is not TOML is text."""
    overrides: dict[str, Any] = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise DsnError(
                f"--set {text!r} has no value. Write KEY=VALUE, such as model.width=256."
            )
        overrides.pop(key, None)  # The last one given wins, however the others spell the key.
        overrides[key] = _toml_or_text(value)
    return overrides


def parse_sweep(texts: list[str] | None) -> dict[str, list[Any]]:
    """The values of --sweep, by key. Those given for the same key add up."""
    sweep: dict[str, list[Any]] = {}
    for text in texts or ():
        key, _, values = (part.strip() for part in text.partition("="))
        if not values:
            raise DsnError(
                f"--sweep {text!r} has no values. Write KEY=A,B,C, such as model.width=256,512."
            )
        # Only TOML itself knows which commas are inside a list or quotes.
        parsed = _toml_or_text(f"[{values}]")
        if not isinstance(parsed, list):
            parsed = [_toml_or_text(value.strip()) for value in values.split(",") if value.strip()]
        sweep.setdefault(key, []).extend(parsed)
    return sweep


def _toml_or_text(value: str) -> Any:
    try:
        return tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return value
