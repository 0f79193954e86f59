"""Writing files so that nothing is half-written or overwritten unasked."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dsn_speech.errors import DsnError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_matrix(path: Path, matrix: np.ndarray) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.save(file, matrix)


def write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def require_new(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise DsnError("already exists. Choose another place, or pass --overwrite.", path)


def require_outside(path: Path, corpus: Path) -> None:
    if path.resolve().is_relative_to(corpus.resolve()):
        raise DsnError(
            f"is inside the corpus {corpus}, which is never written to. "
            "Give --out a place outside it.",
            path,
        )
