"""Which label file belongs to which recording, and why other files are not read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from dsn_speech.corpora.recordings import bare
from dsn_speech.formats.columns import is_audacity
from dsn_speech.formats.elan import is_elan_export
from dsn_speech.formats.ours import has_predicted_tier, is_ours
from dsn_speech.formats.text import clean_label, name_key, peek_text
from dsn_speech.formats.tiers import PREDICTED

# If a recording has several, the first wins, or the first with tiers if a tier is asked for.
LABEL_SUFFIXES = (".phn", ".textgrid", ".lab", ".txt", ".eaf")
_TIERED = (".textgrid", ".eaf")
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


def pair_labels(
    recordings: Sequence[Path], files: Iterable[Path], tier: str = ""
) -> dict[Path, Path]:
    """Each recording's label file. Festival voices keep theirs in lab/, beside wav/."""
    by_name = defaultdict(list)
    for path in files:
        if path.suffix.lower() in LABEL_SUFFIXES:
            by_name[name_key(str(bare(path)))].append(path)
    spellings = {_spelling(recording) for recording in recordings}
    pairs = {}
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
            if _holds_labels(path, recording, tier)
        ]
        if len(found) > 1:
            found.sort(key=lambda path: (*_rank(path, tier), _spelling(path) != own))
        if found:
            pairs[recording] = found[0]
    return pairs


def _spelling(path: Path) -> str:
    return clean_label(str(bare(path)))


def _holds_labels(path: Path, recording: Path, tier: str) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".textgrid" and tier.casefold().startswith(PREDICTED):
        return True
    if suffix == ".phn" and recording.suffix.lower() == ".npy":  # As `features` exports them.
        return True
    return not is_ours(path) and (suffix != ".txt" or has_times(path))


def has_times(path: Path) -> bool:
    """Whether a .txt file holds timed labels, and not a transcript."""
    text = peek_text(path)
    return is_audacity(text) or is_elan_export(text)


def _rank(path: Path, tier: str) -> tuple[bool, bool, int]:
    """A TextGrid that we filled holds only a copy of the user's labels, so the original wins."""
    suffix = path.suffix.lower()
    is_copy = not tier.casefold().startswith(PREDICTED) and has_predicted_tier(path)
    return is_copy, bool(tier) and suffix not in _TIERED, LABEL_SUFFIXES.index(suffix)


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
    if suffix not in LABEL_SUFFIXES or (suffix == ".txt" and not has_times(path)):
        return "other files, neither audio nor timed labels, were passed over"
    if name_key(str(bare(path))) not in recording_names:
        return "label files without a recording were skipped"
    return "label files were passed over, since their recordings have other labels"
