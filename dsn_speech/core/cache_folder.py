"""Where features and estimates are kept, and the error for a disk that cannot take them."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dsn_speech.core.errors import DsnError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("DSN_SPEECH_CACHE") or user_cache_path("dsn-speech"))


@contextmanager
def writing_to_cache(folder: Path) -> Iterator[None]:
    """Users look for a full disk under the output, so the cache must name itself."""
    try:
        yield
    except OSError as error:
        place = Path(os.fsdecode(error.filename or folder))
        if error.errno not in _FULL and not place.is_relative_to(folder):
            raise
        raise DsnError(
            f"the feature cache cannot be written ({error.strerror}). Free some space there, or "
            "set DSN_SPEECH_CACHE to a folder on another disk.",
            folder,
        ) from None


@contextmanager
def scratch_file(folder: Path) -> Iterator[BinaryIO]:
    """A file with no name, in the cache's `folder`. A mapping of it outlives the block."""
    with writing_to_cache(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            yield file
