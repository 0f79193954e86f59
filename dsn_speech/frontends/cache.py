"""Features on disk: a .npy file for each utterance, and for each perturbed copy.

A file is named by a hash of all that its features depend on. Its CRC-32 follows the array,
where NumPy does not look. Its time of modification is that of its last use.
"""

import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from dsn_speech.core.cache_folder import cache_folder, writing_to_cache
from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import sweep, write_bytes
from dsn_speech.formats.text import is_number

_DEFAULT_GB = 10.0
_OUR_NAMES = re.compile(r"[0-9a-f]{32}\.npy")


def cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class FeatureCache:
    """One job's use of the cache.

    Room is made by deleting the least recently used files, but never those that the job has
    `wanted`. So a corpus that is too large keeps its first part cached, instead of none.
    """

    def __init__(self, wanted: Iterable[str]):
        self._folder = cache_folder() / "features"
        self._capacity = _capacity_in_bytes()
        self._wanted = set(wanted)
        self._size = 0
        self._spare: list[tuple[str, int]] | None = None

    def has(self, key: str) -> bool:
        return os.path.exists(f"{self._folder}/{key}.npy")  # noqa: PTH110 (Path is three times slower)

    def load(self, key: str) -> np.ndarray | None:
        return _load(self._path(key))

    def store(self, key: str, features: np.ndarray) -> None:
        """If there is room."""
        data = _encoded(np.ascontiguousarray(features))
        with writing_to_cache(self._folder.parent):
            if self._make_room(len(data)):
                write_bytes(self._path(key), data)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.npy"

    def _make_room(self, size: int) -> bool:
        if self._spare is None:
            self._spare = self._take_stock()
        while self._spare and self._size + size > self._capacity:
            name, freed = self._spare.pop()
            (self._folder / name).unlink(missing_ok=True)
            self._size -= freed
        fits = self._size + size <= self._capacity
        if fits:
            self._size += size
        return fits

    def _take_stock(self) -> list[tuple[str, int]]:
        """The name and size of each file that may go, with the least recently used last."""
        self._folder.mkdir(parents=True, exist_ok=True)
        sweep(self._folder)
        spare = []
        with os.scandir(self._folder) as entries:
            for entry in entries:
                if not _OUR_NAMES.fullmatch(entry.name):
                    continue
                with suppress(FileNotFoundError):  # Another job may be making room too.
                    status = entry.stat()
                    self._size += status.st_size
                    if entry.name.removesuffix(".npy") not in self._wanted:
                        spare.append((status.st_mtime_ns, entry.name, status.st_size))
        return [(name, size) for _, name, size in sorted(spare, reverse=True)]


def _capacity_in_bytes() -> float:
    given = os.environ.get("DSN_SPEECH_CACHE_GB") or str(_DEFAULT_GB)
    gigabytes = float(given.replace(",", ".")) if is_number(given) else -1
    if gigabytes < 0:
        raise DsnError(f"DSN_SPEECH_CACHE_GB is {given!r}. Set it to a number, such as 2.5.")
    return gigabytes * 1e9


def _encoded(features: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, features)
    return buffer.getvalue() + _checksum(buffer.getvalue())


def _load(path: Path) -> np.ndarray | None:
    """None if the file is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    if len(data) <= 4 or data[-4:] != _checksum(memoryview(data)[:-4]):
        return None
    with suppress(OSError):  # It may be another user's, or have just been deleted.
        os.utime(path)
    return np.load(io.BytesIO(data))


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
