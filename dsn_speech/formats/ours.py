"""Recognising what dsn-speech wrote, so that it is never read as a user's labels.

Each mark is in the file's own text, so it survives redirection, copying and a text editor, and
is a spelling that other programs read as they would the plain one.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.columns import AUDACITY_MARK, PHN_MARK
from dsn_speech.formats.elan import ALIGNER, read_eaf
from dsn_speech.formats.guesses import RECORD_MARK, without_guesses
from dsn_speech.formats.kaldi import CTM_MARK
from dsn_speech.formats.predictions import COLUMNS
from dsn_speech.formats.text import peek_text
from dsn_speech.formats.textgrid import read_textgrid
from dsn_speech.formats.tiers import ALIGNED_MARK, PREDICTED, Tier

TIERED_SUFFIXES = (".textgrid", ".eaf")

_PRINTED_TABLE = re.compile(r"^ *start +end +label +probability( +word.*)? *\r?$", re.MULTILINE)
_JSON = re.compile(r'^\{"file": ', re.MULTILINE)
_MARKS = (AUDACITY_MARK, CTM_MARK, PHN_MARK, _PRINTED_TABLE, _JSON)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".ctm", ".lab", ".phn", ".json")
_HEAD_BYTES = 1 << 14


def is_ours(path: Path) -> bool:
    """Whether a file holds our predictions, and none of a user's own tiers."""
    if path.suffix.lower() in TIERED_SUFFIXES:
        tiers = _tiers_if_predicted(path)
        return bool(tiers) and all(tier.is_predicted for tier in without_guesses(tiers))
    if path.suffix.lower() not in _TEXT_SUFFIXES and path.name.lower() != "ctm":
        return False
    head = peek_text(path, _HEAD_BYTES)
    headers = (set(re.findall(r"\w+", line.casefold())) for line in head.splitlines()[:20])
    return any(mark.search(head) for mark in _MARKS) or any(h >= set(COLUMNS) for h in headers)


def has_predicted_tier(path: Path) -> bool:
    return any(tier.is_predicted for tier in _tiers_if_predicted(path))


def has_guesses(path: Path) -> bool:
    """Whether `fill` wrote it, with a record from which the user's corrections can be told."""
    return bool(RECORD_MARK.search(_tiered_text(path)))


def has_alignments(path: Path) -> bool:
    text = _tiered_text(path)
    return f'ANNOTATOR="{ALIGNER}"' in text or len(ALIGNED_MARK.findall(text)) > 2


def _tiered_text(path: Path) -> str:
    return peek_text(path) if path.suffix.lower() in TIERED_SUFFIXES else ""


def _tiers_if_predicted(path: Path) -> Sequence[Tier]:
    """Parsing is slow, so it is skipped where no tier can be ours."""
    if f'"{PREDICTED}' not in _tiered_text(path):
        return ()
    try:  # Only the names matter, which are ASCII.
        if path.suffix.lower() == ".eaf":
            return read_eaf(path, "latin-1")
        return read_textgrid(path, "latin-1").tiers
    except DsnError:  # Whoever reads its labels will report that.
        return ()
