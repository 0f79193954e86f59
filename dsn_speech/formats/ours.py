"""Recognising what dsn-speech wrote, so that it is never read as a user's labels.

Each mark is in the file's own text, so it survives redirection, copying and a text editor, and
is a spelling that other programs read as they would the plain one.
"""

import re
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.columns import AUDACITY_MARK, PHN_MARK
from dsn_speech.formats.kaldi import CTM_MARK
from dsn_speech.formats.predictions import COLUMNS
from dsn_speech.formats.text import peek_text
from dsn_speech.formats.textgrid import read_textgrid
from dsn_speech.formats.tiers import PREDICTED, Tier

_PRINTED_TABLE = re.compile(r"^ *start +end +label +probability *\r?$", re.MULTILINE)
_JSON = re.compile(r'^\{"file": ', re.MULTILINE)
_MARKS = (AUDACITY_MARK, CTM_MARK, PHN_MARK, _PRINTED_TABLE, _JSON)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".ctm", ".lab", ".phn", ".json")
_HEAD_BYTES = 1 << 14


def is_ours(path: Path) -> bool:
    """Whether a file is one that we wrote, other than a TextGrid that has a user's tiers too."""
    if path.suffix.lower() == ".textgrid":
        tiers = _tiers_if_predicted(path)
        return bool(tiers) and all(tier.is_predicted for tier in tiers)
    if path.suffix.lower() not in _TEXT_SUFFIXES and path.name.lower() != "ctm":
        return False
    head = peek_text(path, _HEAD_BYTES)
    headers = (set(re.findall(r"\w+", line.casefold())) for line in head.splitlines()[:20])
    return any(mark.search(head) for mark in _MARKS) or any(h >= set(COLUMNS) for h in headers)


def has_predicted_tier(path: Path) -> bool:
    tiers = _tiers_if_predicted(path) if path.suffix.lower() == ".textgrid" else ()
    return any(tier.is_predicted for tier in tiers)


def _tiers_if_predicted(path: Path) -> tuple[Tier, ...]:
    """Parsing is slow, so it is skipped where no tier can be ours."""
    if f'"{PREDICTED}' not in peek_text(path):
        return ()
    try:
        return read_textgrid(path, "latin-1").tiers  # Only the names matter, which are ASCII.
    except DsnError:  # Whoever reads its labels will report that.
        return ()
