"""Named arrays and a JSON description, as one safetensors file or as a message between ranks."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import write_bytes
from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.packing import Arrays

FORMAT_VERSION = 2
_KEY = "dsn_speech"


class Packed(NamedTuple):
    arrays: Arrays
    about: dict[str, Any]


def write_packed(path: Path, packed: Packed) -> None:
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **packed.about})}
    write_bytes(path, _encoded(packed.arrays, metadata))


def packed_from_first(packed: Packed | None, runtime: Runtime) -> Packed:
    """What the first rank gives, on every rank. The others may not see its disk."""
    arrays, about = packed or Packed({}, {})
    data = runtime.bytes_from_first(_encoded(arrays))
    return Packed(safetensors.numpy.load(data), runtime.from_first(about))


def _encoded(arrays: Arrays, metadata: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, which scrambles any but C order.
    ordered = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(ordered, metadata)


def read_packed(path: Path) -> Packed:
    if not path.is_file():
        raise DsnError("no such model file. Give a run folder or its model.safetensors.", path)
    if path.stat().st_size > limits.MODEL_FILE_BYTES:
        raise DsnError(
            f"is over the limit of {limits.MODEL_FILE_BYTES >> 30} GB for a model. Check the path.",
            path,
        )
    try:
        with safetensors.safe_open(path, "np") as file:
            about = json.loads(file.metadata()[_KEY])
            later = about["format_version"] > FORMAT_VERSION
            arrays = {} if later else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError):
        cure = "Give a run's folder or its model.safetensors, or copy that again."
        raise DsnError(f"is not a dsn-speech model, or is cut short. {cure}", path) from None
    if later:
        cause = f"is in model format {about['format_version']}, which is later than this release."
        raise DsnError(f"{cause} Upgrade dsn-speech.", path)
    return Packed(arrays, about)
