"""Writing files so that nothing is half-written or overwritten unasked."""

import errno
import hashlib
import json
import os
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dsn_speech.core.errors import DsnError

_LONGEST_NAME_BYTES = 255
# A job makes its temporary file and only then locks it, so a new and empty one may be in use.
_LOCKING_SECONDS = 60


@contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Yield a temporary file that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary.open("wb") as file:
            with suppress(OSError):  # Some network disks have no locks.
                _lock(file)
            yield file
            file.flush()
            if sys.platform == "win32":  # It cannot rename an open file.
                file.close()
            if not overwrite:
                _claim(path)
            temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _claim(path: Path) -> None:
    """Of several jobs that found `path` free when they began, only one gets it."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise _already_exists(path) from None


def sweep(folder: Path) -> None:
    """Delete the temporary files that killed jobs left. Those of running jobs are locked."""
    for leftover in folder.glob(f".{'[0-9a-f]' * 32}.part"):
        with suppress(OSError):
            status = leftover.stat()
            if not status.st_size and time.time() - status.st_mtime < _LOCKING_SECONDS:
                continue
            with leftover.open("ab") as file:
                _lock(file)
            leftover.unlink()


def _lock(file: BinaryIO) -> None:
    """Windows needs no lock, since it never deletes an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def write_bytes(path: Path, data: bytes, *, overwrite: bool = True) -> None:
    with atomic(path, overwrite=overwrite) as file:
        file.write(data)


def encoded(text: str) -> bytes:
    return text.encode("utf-8", errors="backslashreplace")


def write_text(path: Path, text: str) -> None:
    write_bytes(path, encoded(text))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_matrix(path: Path, matrix: np.ndarray, *, overwrite: bool) -> None:
    with atomic(path, overwrite=overwrite) as file:
        np.save(file, matrix)


def write_npz(path: Path, arrays: Mapping[str, Any], *, overwrite: bool = True) -> None:
    with atomic(path, overwrite=overwrite) as file:
        np.savez(file, **arrays)


def with_ending(stem: Path, ending: str) -> Path:
    """`stem` and then `ending`. A name too long for a disk is shortened, and stays distinct."""
    name = os.fsencode(stem.name)
    room = _LONGEST_NAME_BYTES - len(ending)
    if len(name) <= room:
        return Path(f"{stem}{ending}")
    start = name[: room - 9].decode(errors="ignore")
    return stem.with_name(f"{start}-{hashlib.sha256(name).hexdigest()[:8]}{ending}")


def real_path(path: Path) -> Path:
    """`path` with its links followed. It need not exist."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise DsnError("is a link that leads back to itself. Give another.", path) from None
    return Path(os.path.realpath(path))


def require_new(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise _already_exists(path)


def _already_exists(path: Path) -> DsnError:
    return DsnError("already exists. Choose another place, or pass `overwrite=True`.", path)


def require_folder(path: Path) -> None:
    """It need not exist yet."""
    if real_path(path).exists() and not path.is_dir():
        raise DsnError("is a file. Give `out` a folder.", path)


def require_outside(path: Path, corpus: Path) -> None:
    if real_path(path).is_relative_to(real_path(corpus)):
        raise DsnError(
            f"is inside the corpus {corpus}, which is never written to. "
            "Give `out` a place outside it.",
            path,
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
