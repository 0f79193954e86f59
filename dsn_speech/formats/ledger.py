"""Which label files are still exactly as we wrote them, so that overwriting loses no edit."""

import hashlib
from functools import cache
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import encoded, require_new, write_bytes

# In each folder that we write labels to: a line with the SHA-256 of each file.
LEDGER = ".dsn-speech"


class Ledger:
    """One job's view of the ledgers. Each is read once, however many files its folder has."""

    def __init__(self) -> None:
        self._digests_in = cache(_digests_in)

    def require_replaceable(self, path: Path, *, overwrite: bool) -> None:
        data = path.read_bytes() if path.is_file() else b""
        if data and _digest(data) not in self._digests_in(path.parent):
            raise never_replaced(path)
        require_new(path, overwrite=overwrite)

    def write(self, path: Path, text: str, *, overwrite: bool) -> None:
        if overwrite:  # It may have been edited since the job began.
            self.require_replaceable(path, overwrite=True)
        data = encoded(text)
        path.parent.mkdir(parents=True, exist_ok=True)
        # The entry goes first, so that a kill cannot leave a file of ours without one.
        with (path.parent / LEDGER).open("ab") as ledger:
            ledger.write(_digest(data) + b"\n")
        write_bytes(path, data, overwrite=overwrite)


def never_replaced(path: Path) -> DsnError:
    return DsnError(
        "already exists and may hold your own labels or corrections, so it is never replaced, "
        "even with `overwrite=True`. Give another `out`, or delete it.",
        path,
    )


def _digests_in(folder: Path) -> set[bytes]:
    return set((folder / LEDGER).read_bytes().split()) if (folder / LEDGER).is_file() else set()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
