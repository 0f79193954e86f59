"""Where features and estimates are kept, and the error for a disk that cannot take them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsn_speech.core.errors import DsnError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("DSN_SPEECH_CACHE") or user_cache_path("dsn-speech"))


@contextmanager
def writing_to_cache(folder: Path) -> Iterator[None]:
    """Users look for a full disk under --out, so the cache must name itself."""
    try:
        yield
    except OSError as error:
        place = Path(os.fsdecode(error.filename or folder))
        if error.errno not in _FULL and folder not in (place, place.parent):
            raise
        raise DsnError(
            f"the feature cache cannot be written ({error.strerror}). Free some space there, or "
            "set DSN_SPEECH_CACHE to a folder on another disk.",
            folder,
        ) from None
