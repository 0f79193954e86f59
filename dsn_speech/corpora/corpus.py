"""A corpus: its utterances and what was found. Each step makes a new one, and changes none."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.findings import Findings, Log
from dsn_speech.corpora.media import AUDIO, Medium


@dataclass(frozen=True)
class Corpus:
    """Recordings with no labels. `TimedCorpus` and `ClipCorpus` are those with labels.

    Attributes:
        layout: How it was recognised, in words.
        between_splits: Speech that was left out to keep the splits of one recording apart.
        for_refit: What a model is fitted to again, once it has been scored: train, and what we
            held out of it ourselves. Empty if there is to be no second fit.
        inventory: Every label that it could have, where the layout fixes them.
        fold: Labels to the classes that are scored. One that folds to "" is not scored.
        mapping: Labels as its files spell them, to the labels that the utterances have.
        set_names: What results call a split, where that is a standard set.
        model_labelled: The recordings whose label files are known to be a model's work.
    """

    # The name of the task that learns its kind of label.
    task: ClassVar[str] = ""

    root: Path
    layout: str = ""
    utterances: tuple[Utterance, ...] = ()
    findings: Findings = field(default_factory=Findings)
    medium: Medium = AUDIO
    files_read: frozenset[Path] = frozenset()
    between_splits: tuple[Utterance, ...] = ()
    for_refit: tuple[Utterance, ...] = ()
    inventory: frozenset[str] = frozenset()
    fold: Mapping[str, str] = field(default_factory=dict)
    mapping: Mapping[str, str] = field(default_factory=dict)
    set_names: Mapping[str, str] = field(default_factory=dict)
    model_labelled: frozenset[Path] = frozenset()

    def holding(self, utterances: Iterable[Utterance]) -> Self:
        return replace(self, utterances=tuple(utterances))

    def logged(self, log: Log) -> Self:
        return replace(self, findings=self.findings + log.findings())

    def noted(self, *notes: str) -> Self:
        return replace(self, findings=self.findings + Findings(notes=notes))

    def raise_first_problem(self) -> None:
        if self.findings.problems:
            first, *others = self.findings.problems
            more = f" (`check()` lists {len(others)} more.)" if others else ""
            raise DsnError(first.message + more, first.path, first.line)

    def in_short_utterances(self) -> "Corpus":
        """Scoring and shuffling go by utterance, so none should be much longer than a sentence."""
        return self

    def with_splits(self, settings: CorpusSettings, guard: float) -> "Corpus":
        """Ready to train on, with every utterance in train, dev or test.

        `guard` is how many seconds must part two splits within one recording.
        """
        raise TooSmallError("has no labels. Add some.", self.root)

    def label_summary(self) -> list[str]:
        """What training says of each label, if that is worth the space."""
        return []

    def split(self, name: str) -> list[Utterance]:
        return [utterance for utterance in self.utterances if utterance.split == name]

    def label_counts(self, split: str | None = None) -> Counter[str]:
        utterances = self.utterances if split is None else self.split(split)
        return Counter(segment.label for u in utterances for segment in u.segments)

    def speakers(self, split: str) -> set[str]:
        """Those that are known."""
        return {u.speaker for u in self.split(split)} - {""}

    def speaker_rule(self, split: str) -> str:
        """Whether a score on `split` says how the model does on new voices."""
        if self.speakers("train") & self.speakers(split):
            return "same speaker"
        return "unseen speakers" if self.speakers(split) else "same speaker, or speakers unknown"


class NoLabelsError(DsnError):
    """There are recordings, but nothing says what is in them."""


class TooSmallError(DsnError):
    """A corpus has too little that is labelled to give train, dev and test sets."""
