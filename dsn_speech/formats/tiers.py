"""Named tiers, as Praat and ELAN have them, and choosing those that hold the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.text import clean_label

# Tiers that we write start with this, and are never taken as truth unless they are named.
PREDICTED = "predicted"
# The tier into which `fill` copies a transcript that has no times.
TRANSCRIPT = "transcript"

# Our aligner's boundaries end in these digits, after four decimals. Praat keeps them, and they
# move a boundary by under a microsecond. A further tier would break scripts written for MFA's.
_ALIGNED_DIGITS = 37
ALIGNED_MARK = re.compile(rf"[0-9]\.[0-9]{{4}}00{_ALIGNED_DIGITS}(?![0-9])")
_LONGEST_USUAL_PHONE = 0.2

_PHONES = re.compile(r"phones?|phonemes?|segments?|mau")
# The Montreal Forced Aligner names a tier "anna - phones", and ELAN's users "phones@anna".
_WITH_SPEAKER = (
    re.compile(r"(?P<speaker>.+) - (?P<kind>.+)", re.DOTALL),
    re.compile(r"(?P<kind>.+)@(?P<speaker>.+)", re.DOTALL),
)


class MissingTierError(DsnError):
    """A file has no tier of the name that was asked for."""


class UnclearTierError(DsnError):
    """Several tiers of a file could hold its labels, or none."""


def marked_time(seconds: float) -> float:
    return round(round(seconds, 4) + _ALIGNED_DIGITS * 1e-8, 8)


def has_marked_times(segments: Sequence[Segment]) -> bool:
    """Chance marks one boundary in 10,000, and a user may have moved most of ours."""
    inner = [s.start for s in segments[1:]]
    marked = sum(round(time * 1e8) % 10_000 == _ALIGNED_DIGITS for time in inner)
    return marked > 0.1 * len(inner)


@dataclass(frozen=True)
class Tier:
    """In a point tier, each segment starts and ends at its point.

    Attributes:
        participant: The speaker, where the file states one apart from the tier's name.
        untimed: How many annotations were left out because they have no times of their own.
        by_aligner: Whether our aligner wrote it, which makes it model-labelled.
    """

    name: str
    start: float
    end: float
    segments: tuple[Segment, ...]
    points: bool = False
    participant: str = ""
    untimed: int = 0
    by_aligner: bool = False

    @property
    def is_predicted(self) -> bool:
        return self.name.startswith(PREDICTED)

    @property
    def is_phones(self) -> bool:
        """Whether its name is one of the usual ones for phones."""
        return bool(_PHONES.fullmatch(self.kind))

    @property
    def is_words(self) -> bool:
        return self.kind in ("word", "words")

    @property
    def has_short_labels(self) -> bool:
        """Whether most are as short as phones."""
        durations = [s.duration for s in self.segments if s.label.strip()]
        return sum(own < _LONGEST_USUAL_PHONE for own in durations) > len(durations) / 2

    @property
    def speaker(self) -> str:
        return clean_label(self.participant) or self._speaker_and_kind()[0]

    @property
    def kind(self) -> str:
        """The name without its speaker, in lower case."""
        return self._speaker_and_kind()[1].casefold()

    def _speaker_and_kind(self) -> tuple[str, str]:
        name = clean_label(self.name)
        participant = re.escape(clean_label(self.participant))
        for pattern in _WITH_SPEAKER:
            if match := pattern.fullmatch(name):
                return match["speaker"].strip(), match["kind"].strip()
        if participant:
            name = re.sub(rf"^{participant}[ _.-]+|[ _.-]+{participant}$", "", name)
        return "", name


def choose_tiers(tiers: Sequence[Tier], name: str, path: Path) -> list[Tier]:
    """The named tier or, without a name, the only plausible one; or one for each speaker.

    None are chosen from a file of nothing but our own predictions.
    """
    intervals = [tier for tier in tiers if not tier.points]
    found = _named(intervals, name) if name else _plausible(intervals)
    if not found and tiers and all(tier.is_predicted for tier in tiers):
        return []
    speakers = {tier.speaker.casefold() for tier in found} - {""}
    if len(found) == 1 or (len(speakers) == len(found) and len({t.kind for t in found}) == 1):
        return found
    present = ", ".join(repr(tier.name) for tier in intervals[:30]) or "none"
    wanted = f"named {name!r}" if name else "that could hold the labels"
    cause = f"has {len(found) or 'no'} interval tiers {wanted}"
    if any(tier.points and tier.name == name for tier in tiers):
        cause = f"{name!r} is a point tier, and labels need intervals"
    error = MissingTierError if name and not found else UnclearTierError
    raise error(f"{cause}. Choose a uniquely named one with `tier`. Present: {present}.", path)


def _named(tiers: Sequence[Tier], name: str) -> list[Tier]:
    name = clean_label(name)
    return (
        [tier for tier in tiers if clean_label(tier.name) == name]
        or [tier for tier in tiers if clean_label(tier.name).casefold() == name.casefold()]
        or [tier for tier in tiers if tier.kind == name.casefold() and not tier.is_predicted]
    )


def _plausible(tiers: Sequence[Tier]) -> list[Tier]:
    labels = [tier for tier in tiers if not tier.is_predicted]
    if any(tier.by_aligner for tier in labels):  # Phones that the user added outrank ours.
        own = [tier for tier in labels if not tier.by_aligner and not tier.is_words]
        labels = [tier for tier in own if tier.has_short_labels] or labels
    return [tier for tier in labels if tier.is_phones] or labels
