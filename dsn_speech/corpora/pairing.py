"""Which label file belongs to which recording, and why other files are not read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from dsn_speech.corpora.recordings import bare
from dsn_speech.formats.columns import is_audacity
from dsn_speech.formats.elan import is_elan_export
from dsn_speech.formats.ours import (
    TIERED_SUFFIXES,
    has_alignments,
    has_guesses,
    has_predicted_tier,
    is_ours,
)
from dsn_speech.formats.text import clean_label, name_key, peek_text
from dsn_speech.formats.tiers import PREDICTED
from dsn_speech.formats.transcripts import SAMPLE_COUNTS

# If a recording has several, the first wins, or the first with tiers if a tier is asked for.
LABEL_SUFFIXES = (".phn", ".textgrid", ".lab", ".txt", ".eaf")
_TIMED_LAB = re.compile(
    r"""^[ \t]*(#[ \t]*$|#!MLF!#|"?[-+]?[0-9][0-9.,eE+-]{0,30}"?[ \t;,]+"?[0-9])""", re.MULTILINE
)
_OTHER_ANNOTATIONS = (
    ".cha",
    ".ctm",
    ".exb",
    ".mlf",
    ".par",
    ".rec",
    ".srt",
    ".trs",
    ".vtt",
    ".wrd",
)


def by_bare_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """By the `name_key` of each path without its extension."""
    by_name = defaultdict(list)
    for path in paths:
        by_name[name_key(str(bare(path)))].append(path)
    return by_name


def files_beside(recordings: Sequence[Path], files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each recording's label files and transcripts. Festival voices have lab/ beside wav/."""
    by_name = by_bare_name(path for path in files if path.suffix.lower() in LABEL_SUFFIXES)
    spellings = {_spelling(recording) for recording in recordings}
    beside = {}
    for recording in recordings:
        stem = bare(recording)
        own = _spelling(recording)
        places = [stem]
        if stem.parent.name == "wav":
            places.append(stem.parent.parent / "lab" / stem.name)
        found = [
            path
            for place in places
            for path in by_name.get(name_key(str(place)), ())
            # Where both a.wav and A.wav exist, a.phn is only the first one's.
            if _spelling(path) == own or _spelling(path) not in spellings
        ]
        if found:
            beside[recording] = sorted(found, key=lambda path: _spelling(path) != own)
    return beside


def ranked_labels(recording: Path, beside: Iterable[Path], tier: str) -> list[Path]:
    """Those of the files `beside` it that hold timed labels. The first is the one to read."""
    found = [path for path in beside if _holds_labels(path, recording, tier)]
    return sorted(found, key=lambda path: _rank(path, tier)) if len(found) > 1 else found


def files_to_open(ranked: Sequence[Path]) -> list[Path]:
    """The best label file, and then any copies from `fill`, which may have been corrected."""
    return [ranked[0], *filter(has_guesses, ranked[1:])]


def _spelling(path: Path) -> str:
    return clean_label(str(bare(path)))


def _holds_labels(path: Path, recording: Path, tier: str) -> bool:
    suffix = path.suffix.lower()
    if suffix in TIERED_SUFFIXES and (tier.casefold().startswith(PREDICTED) or has_guesses(path)):
        return True
    if suffix == ".phn" and recording.suffix.lower() == ".npy":  # As `features` exports them.
        return True
    return not is_ours(path) and not is_plain_transcript(path)


def is_plain_transcript(path: Path) -> bool:
    """Whether a file with a name like one of timed labels holds text without times."""
    if path.suffix.lower() not in (".txt", ".lab"):
        return False
    text = peek_text(path).strip()
    if SAMPLE_COUNTS.match(text) and "\n" not in text and len(text.split()) > 4:
        return True
    if path.suffix.lower() == ".lab":
        return not _TIMED_LAB.search(text)
    return not is_audacity(text) and not is_elan_export(text)


def _rank(path: Path, tier: str) -> tuple[bool, bool, bool, bool, int, float]:
    """The user's own labels come before a copy that we filled, and both before our alignments."""
    suffix = path.suffix.lower()
    is_copy = not tier.casefold().startswith(PREDICTED) and has_predicted_tier(path)
    return (
        is_copy and is_ours(path),
        has_alignments(path),
        is_copy,
        bool(tier) and suffix not in TIERED_SUFFIXES,
        0 if is_copy else LABEL_SUFFIXES.index(suffix),
        -path.stat().st_mtime if is_copy else 0,
    )


def unread_annotation(recordings: Sequence[Path], others: Iterable[Path]) -> Path | None:
    """A file that says what is in the recordings, though it could not be paired with one."""
    names = {name_key(bare(path).name) for path in recordings}
    for path in others:
        if path.suffix.lower() == ".txt":
            annotates = name_key(bare(path).name) in names or path.name.endswith(".trans.txt")
        else:
            annotates = path.suffix.lower() in (*LABEL_SUFFIXES, *_OTHER_ANNOTATIONS)
        if annotates and not is_ours(path):
            return path
    return None


def unread_cause(path: Path, recording_names: Collection[str]) -> str:
    """Why a file was not used. `recording_names` has the `name_key` of each bare recording."""
    suffix = path.suffix.lower()
    if is_ours(path):
        return "files are dsn-speech's own output, which is never read as labels"
    if suffix not in LABEL_SUFFIXES or is_plain_transcript(path):
        return "other files, neither audio nor timed labels, were passed over"
    if has_alignments(path):
        return "files of dsn-speech's own alignments were passed over, for labels of your own"
    if name_key(str(bare(path))) not in recording_names:
        return "label files without a recording were skipped"
    return "label files were passed over, since their recordings have other labels"
