"""Features that a researcher computed, in NumPy's .npy files."""

from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError


def read_matrix(path: Path) -> np.ndarray:
    """(frames, values), mapped and never unpickled."""
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError):
        matrix = None
    if matrix is None or matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        raise DsnError(
            "is not a (frames, values) array of numbers. Write one with numpy.save.", path
        )
    return matrix
