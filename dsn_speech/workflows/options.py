"""The arguments that several public functions share, checked and turned into settings."""

import os
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from pydantic import TypeAdapter, ValidationError

from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import CorpusSettings

Place = str | os.PathLike[str]


Function = TypeVar("Function", bound=Callable[..., Any])
_ANNOTATIONS: dict[object, tuple[Any, str]] = {
    bool: (Integral | np.bool_, "True or False"),
    int: (Integral, "a whole number"),
    int | None: (Integral | None, "a whole number"),
    float | None: (Real | None, "a number"),
}


def with_keywords_checked(function: Function) -> Function:
    """Refuses text for a flag or a number. To Python, overwrite="no" would be true."""

    @wraps(function)
    def checking(*arguments: Any, **keywords: Any) -> Any:
        for name, value in keywords.items():
            kind, wanted = _ANNOTATIONS.get(function.__annotations__.get(name), (object, ""))
            if not isinstance(value, kind):
                raise DsnError(f"`{name}` is {value!r}. Give {wanted}.")
        return function(*arguments, **keywords)

    return cast(Function, checking)


def as_path(place: Place, name: str) -> Path:
    """`name` is the argument's. In text, a leading ~ is the home folder."""
    if not isinstance(place, str | os.PathLike):
        raise DsnError(f"`{name}` is of type {type(place).__name__}. Give a path.")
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
    if channel is not None and channel < 1:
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
    classes: str = "auto",
    background: Place | None = None,
    false_alarms: float | None = None,
    transcripts: str = "auto",
    dictionary: Place | None = None,
) -> CorpusSettings:
    index = channel_index(channel)
    if false_alarms is not None and not 0 < false_alarms <= 1000:
        raise DsnError(
            f"`false_alarms` is {false_alarms:g}. Give over 0, and at most 1000 an hour."
        )
    values = {
        "tier": tier or "",
        "map": str(as_path(map, "map")) if map else "",
        "empty": empty,
        "pattern": pattern or "",
        "channel": 0 if index is None else index + 1,
        "encoding": encoding or "",
        "classes": classes,
        "false_alarms": false_alarms or 0.0,
        "background": str(as_path(background, "background")) if background else "",
        "transcripts": transcripts,
        "dictionary": str(as_path(dictionary, "dictionary")) if dictionary else "",
    }
    try:
        return TypeAdapter(CorpusSettings).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise first["ctx"]["error"] from None
        raise DsnError(f"`{first['loc'][0]}` is {first['input']!r}. {first['msg']}.") from None
