"""Describing what a corpus holds."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dsn_speech.core.phone_sets import without_trigraphs
from dsn_speech.core.records import SPLITS, Utterance
from dsn_speech.corpora.corpus import Corpus

_LOOK_ALIKES = str.maketrans("ɡːˑǝ'’ˈаеорсху", "g::əʼʼʼaeopcxy")


@dataclass(frozen=True)
class Contents:
    """How much some utterances hold. `speakers` counts the known ones, and `labels` each label."""

    utterances: int
    speakers: int
    labelled_minutes: float
    labels: dict[str, int]

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "Contents":
        counts = Counter(segment.label for u in utterances for segment in u.segments)
        return cls(
            utterances=len(utterances),
            speakers=len({u.speaker for u in utterances} - {""}),
            labelled_minutes=sum(u.labelled_seconds for u in utterances) / 60,
            labels=dict(sorted(counts.items())),
        )


def contents_by_split(corpus: Corpus) -> dict[str, Contents]:
    return {name: Contents.of(corpus.split(name)) for name in SPLITS if corpus.split(name)}


def look_alikes(labels: Iterable[str]) -> list[list[str]]:
    """Groups of labels that differ only in case, or in letters that look the same."""
    spellings = defaultdict(list)
    for label in sorted(labels):
        plain = without_trigraphs(label).translate(_LOOK_ALIKES)
        spellings[unicodedata.normalize("NFKC", plain).casefold()].append(label)
    return [group for group in spellings.values() if len(group) > 1]


def headlines(corpus: Corpus) -> list[str]:
    """What training says that it found."""
    labels = corpus.label_counts()
    lines = [f"found {corpus.layout}: {len(labels)} labels, {corpus.speaker_rule('test')} in test"]
    for name, split in contents_by_split(corpus).items():
        lines.append(
            f"{name}: {split.utterances} utterances, {split.speakers or 'unknown'} speakers, "
            f"{split.labelled_minutes:.1f} labelled minutes"
        )
    lines += corpus.label_summary()
    for group in look_alikes(labels):
        lines.append(f"these labels look alike, and are kept apart: {' '.join(group)}")
    return lines + corpus.findings.remarks()
