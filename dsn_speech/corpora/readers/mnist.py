"""MNIST's IDX files, gzipped or not."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError

_DEV_SHARE = 1 / 12


def read_mnist(folder: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """(pixels in [0, 1], digits) by split. Dev is the last twelfth of the training file."""
    sets = {}
    for split, prefix in (("train", "train"), ("test", "t10k")):
        images, digits = (_read_idx(folder, f"{prefix}-{kind}") for kind in ("images", "labels"))
        if len(images) != len(digits) or digits.ndim != 1:
            raise DsnError(
                f"its {prefix} images and labels differ in number. Download them again.", folder
            )
        sets[split] = images.reshape(len(images), -1).astype(np.float32) / 255, digits
    images, digits = sets["train"]
    cut = -math.ceil(len(digits) * _DEV_SHARE)
    return sets | {"train": (images[:cut], digits[:cut]), "dev": (images[cut:], digits[cut:])}


def _read_idx(folder: Path, prefix: str) -> np.ndarray:
    path = next((p for p in sorted(folder.glob(f"{prefix}*ubyte*")) if p.is_file()), None)
    if path is None:
        raise DsnError(f"holds no {prefix}-idx*-ubyte file. Give MNIST's folder.", folder)
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(limits.TEXT_FILE_BYTES)
        shape = struct.unpack_from(f">{data[3]}I", data, 4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
    except (OSError, EOFError, IndexError, ValueError, struct.error, zlib.error):
        raise DsnError(
            "is not a whole IDX file of bytes under 256 MB. Download it again.", path
        ) from None
