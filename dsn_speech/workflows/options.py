"""The arguments that several public functions share, checked and turned into settings."""

import os
from numbers import Integral
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import CorpusSettings

Place = str | os.PathLike[str]


def as_path(place: Place, name: str) -> Path:
    """`name` is the argument's. In text, a leading ~ is the home folder."""
    if not isinstance(place, str | os.PathLike):
        raise DsnError(f"`{name}` is a {type(place).__name__}. Give a path.")
    return Path(os.path.expanduser(place) if isinstance(place, str) else place)  # noqa: PTH111 (Path's raises for an unknown user)


def optional_path(place: Place | None, name: str) -> Path | None:
    return None if place is None else as_path(place, name)


def model_place(model: Place | None, name: str) -> str | Path | None:
    """The word "english" stays as it is, since it is not a path."""
    if model is None:
        return None
    return "english" if model == "english" else as_path(model, name)


def channel_index(channel: int | None) -> int | None:
    """Users count channels from 1, and a `Source` from 0."""
    if channel is not None and (not isinstance(channel, Integral) or channel < 1):
        raise DsnError(f"`channel` is {channel!r}. Count channels from 1.")
    return None if channel is None else channel - 1


def corpus_settings(
    *,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    channel: int | None = None,
    encoding: str = "",
    background: Place | None = None,
) -> CorpusSettings:
    index = channel_index(channel)
    values = {
        "tier": tier or "",
        "map": str(as_path(map, "map")) if map else "",
        "empty": empty,
        "pattern": pattern or "",
        "channel": 0 if index is None else index + 1,
        "encoding": encoding or "",
        "background": str(as_path(background, "background")) if background else "",
    }
    try:
        return TypeAdapter(CorpusSettings).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise first["ctx"]["error"] from None
        raise DsnError(f"`{first['loc'][0]}` is {first['input']!r}. {first['msg']}.") from None
