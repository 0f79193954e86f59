"""Paths as tables spell them. macOS stores an accent apart from its letter; editors join them."""

import os
import unicodedata
from pathlib import Path


def as_stored(path: Path) -> Path | None:
    """The file that `path` names, whether each name in it is composed or not, if there is one."""
    found = _existing(path)
    return found if found and found.is_file() else None


def _existing(path: Path) -> Path | None:
    if os.path.lexists(path):
        return path
    if str(path).isascii() or len(path.parts) > 100 or not (parent := _existing(path.parent)):
        return None
    spellings = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next(filter(os.path.lexists, spellings), None)
