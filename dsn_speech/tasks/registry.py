"""The task that each name stands for, and saving and loading its models."""

from pathlib import Path
from typing import Any

import numpy as np

from dsn_speech.core.errors import require
from dsn_speech.core.runtime import Runtime
from dsn_speech.model.container import Packed, packed_from_first, write_packed
from dsn_speech.model.file import pack_model, read_model, unpack_model
from dsn_speech.model.model import Model
from dsn_speech.networks.packing import Arrays
from dsn_speech.tasks.clips.task import ClipTask
from dsn_speech.tasks.phones.task import PhoneTask
from dsn_speech.tasks.task import Task
from dsn_speech.tasks.vectors import VectorTask

TASKS: dict[str, Task[Any]] = {"phones": PhoneTask(), "clips": ClipTask(), "vectors": VectorTask()}


def load_model(place: str | Path | None = None) -> Model[Any]:
    """From a model file or a run folder. None or "english" is the ready English model."""
    return read_model(place, _unpack_decoder)


def save_model(model: Model[Any], path: Path, *, half: bool = False) -> None:
    """`half` stores the layers as float16, in half the space."""
    arrays, about = _packed(model)
    if half:
        arrays |= {k: v.astype(np.float16) for k, v in arrays.items() if ".layers." in k}
    write_packed(path, Packed(arrays, about))


def model_from_first(model: Model[Any] | None, runtime: Runtime) -> Model[Any]:
    """The model that the first rank gives, on every rank."""
    packed = packed_from_first(_packed(model) if model else None, runtime)
    return unpack_model(packed, _unpack_decoder)


def _packed(model: Model[Any]) -> Packed:
    return pack_model(model, TASKS[model.task].pack_decoder(model.decoder))


def _unpack_decoder(model: Model[None], about: Any, arrays: Arrays) -> Any:
    require(model.task in TASKS, "unknown task")
    return TASKS[model.task].unpack_decoder(model, about, arrays)
