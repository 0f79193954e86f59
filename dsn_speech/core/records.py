"""Plain records that the layers pass to each other. All times are in seconds."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

HELD_OUT = ("dev", "test")
SPLITS = ("train", *HELD_OUT)
# The target of a frame that is neither trained on nor scored.
UNLABELLED = -1
# A longer gap between labels is unlabelled time, never a pause.
LONGEST_PAUSE = 2.0
# The two background classes of a clip model, under the names that Speech Commands gives them.
QUIET_CLASS = "_silence_"
OTHER_SPEECH = "_unknown_"
BACKGROUND_CLASSES = (QUIET_CLASS, OTHER_SPEECH)
# The phone of a word whose pronunciation is unknown, as Kaldi and MFA call it.
SPOKEN_NOISE = "spn"

Pronunciation = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Segment:
    """A label on [start, end). `line` is where a label file gave it, for error messages."""

    start: float
    end: float
    label: str
    probability: float | None = None
    line: int | None = field(default=None, compare=False, repr=False)

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def duration(self) -> float:
        return self.end - self.start

    def shifted(self, seconds: float, digits: int = 9) -> "Segment":
        """So much later, rounded to so many decimal `digits`."""
        start, end = (round(time + seconds, digits) for time in (self.start, self.end))
        return replace(self, start=start, end=end)


@dataclass(frozen=True, slots=True)
class Source:
    """Audio that is read and normalised as one: a file, or a span or channel of it.

    `channel` counts from 0. With None, the channels are mixed.
    """

    path: Path
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    @property
    def is_span(self) -> bool:
        return self.start > 0 or self.end is not None

    @property
    def whole(self) -> "Source":
        return Source(self.path, channel=self.channel)


class Word(NamedTuple):
    """An unknown word has no `pronunciations`. In a string of phones, each has no `label`.

    One in brackets `is_optional`, since it may be a remark on the speech and no part of it.
    """

    label: str
    pronunciations: tuple[Pronunciation, ...]
    is_optional: bool = False

    @classmethod
    def of_phone(cls, phone: str) -> "Word":
        return cls("", ((phone,),))


@dataclass(frozen=True, slots=True)
class Transcript:
    """What was said, with no times, and where that is written. `words` are looked up later.

    `corrections` are timed labels that the user has given some of it, in place of our guesses.
    """

    text: str
    path: Path | None = None
    line: int | None = None
    words: tuple[Word, ...] = ()
    corrections: tuple[Segment, ...] = ()


@dataclass(frozen=True, slots=True)
class Utterance:
    """The stretch [start, end) of a source, with its labels.

    Times count from the source's start. Segments are ordered and never overlap; time that
    none covers is unlabelled. A clip has one segment that covers it. `speaker` is empty
    where it is unknown, and `split` until one is chosen. With a `transcript`, the segments are
    its phones, at times that we chose.
    """

    id: str
    source: Source
    start: float
    end: float
    segments: tuple[Segment, ...]
    speaker: str = ""
    split: str = ""
    transcript: Transcript | None = None

    @property
    def text(self) -> str:
        return self.transcript.text if self.transcript else ""

    @property
    def words(self) -> tuple[Word, ...]:
        return self.transcript.words if self.transcript else ()

    @property
    def labelled_seconds(self) -> float:
        return sum(segment.duration for segment in self.segments)

    @property
    def labelled_span(self) -> tuple[float, float]:
        """From the first label's start to the last one's end, in the whole recording's time."""
        offset = self.source.start
        return offset + self.segments[0].start, offset + self.segments[-1].end


@dataclass(frozen=True, slots=True)
class AlignedUtterance:
    """A transcript, timed in the stretch [start, end) of its recording.

    Attributes:
        speaker: Empty unless there are several to tell apart.
        fit: How well the transcript's phones match the sound, from 0 to 1.
        words: One for each word. A word that was not heard has no duration.
        segments: The phones and pauses. Speech that the transcript lacks is left unlabelled.
    """

    start: float
    end: float
    speaker: str
    text: str
    fit: float
    words: tuple[Segment, ...]
    segments: tuple[Segment, ...]


@dataclass(frozen=True, slots=True)
class Prediction:
    """What a model says of one recording.

    Phones, alignments and found keywords are in `segments`. A clip has none; it has a
    `label` (None if rejected), its `probability`, and every class in `ranking`, best first.
    Aligned transcripts are in `utterances`, whose phones are the `segments`.
    """

    file: str
    duration: float
    segments: tuple[Segment, ...] | None = None
    label: str | None = None
    probability: float | None = None
    ranking: tuple[tuple[str, float], ...] = ()
    notes: tuple[str, ...] = ()
    utterances: tuple[AlignedUtterance, ...] = ()

    @property
    def words(self) -> tuple[Segment, ...]:
        """Those of each utterance in turn."""
        return tuple(word for utterance in self.utterances for word in utterance.words)

    @property
    def fit(self) -> float | None:
        """That of the utterance that fits worst."""
        return min((utterance.fit for utterance in self.utterances), default=None)


def frame_at(seconds: float, hop: float) -> int:
    """The first frame whose centre is past `seconds`. Frame t covers [t, t + 1) hops."""
    # The nudge settles exact ties the same way whichever file format rounded the time.
    return math.floor(seconds / hop + 0.501)
