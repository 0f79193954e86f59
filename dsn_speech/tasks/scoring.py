"""Counting a model's errors on a set, utterance by utterance."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import kaldialign
import numpy as np

from dsn_speech.core.records import Prediction, Segment, Utterance
from dsn_speech.tasks.intervals import FEWEST_GROUPS, error_interval, error_rate
from dsn_speech.tasks.summary import Search, Summary

BOUNDARY_TOLERANCES_MS = (10, 20, 50)
# Stands for the missing side of an insertion or deletion, and for a rejected clip.
NOTHING = ""
_CALIBRATION_BINS = 10


class Count(NamedTuple):
    errors: int
    total: int


@dataclass(frozen=True)
class Scored:
    """One utterance's count for each metric, and what the model said."""

    id: str
    speaker: str
    counts: dict[str, Count]
    hypothesis: tuple[str, ...]


@dataclass
class Scores:
    """Collects all that is measured on one set.

    Attributes:
        headline: The metric by which models are compared.
        about: The fields of `Metrics` that name the set and the rules of scoring.
        confusions: How often each (reference, prediction) pair occurs.
        confidences: Each answer's stated probability, and whether it was right.
        boundary_offsets: Aligned less reference times, in seconds.
        unseen: How often each label occurs that the model lacks.
        misjudged: The name, class and answer of each clip that got a wrong one.
    """

    headline: str
    about: dict[str, Any]
    utterances: list[Scored] = field(default_factory=list)
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    confidences: list[tuple[float, bool]] = field(default_factory=list)
    boundary_offsets: list[float] = field(default_factory=list)
    unseen: Counter[str] = field(default_factory=Counter)
    example: tuple[Utterance, Prediction] | None = None
    search: Search | None = None
    misjudged: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def metrics(self) -> list[str]:
        return list(self.utterances[0].counts)

    def add_clip(self, name: str, speaker: str, truth: str, answer: str) -> None:
        counts = {"clip_error": Count(int(answer != truth), 1)}
        self.utterances.append(Scored(name, speaker, counts, (answer,)))
        self.confusions[truth, answer] += 1
        if answer != truth:
            self.misjudged.append((name, truth, answer))

    def pooled(self, metric: str, group_of: Callable[[Scored], str]) -> dict[str, Count]:
        groups: dict[str, Count] = {}
        for row in self.utterances:
            before = groups.get(group_of(row), Count(0, 0))
            own = row.counts[metric]
            groups[group_of(row)] = Count(before.errors + own.errors, before.total + own.total)
        return groups

    def groups(self, metric: str) -> dict[str, Count]:
        """What intervals resample: speakers or, where there are too few, utterances."""
        by_speaker = len({row.speaker for row in self.utterances}) >= FEWEST_GROUPS
        groups = self.pooled(metric, lambda row: (by_speaker and row.speaker) or row.id)
        return {name: own for name, own in groups.items() if own != Count(0, 0)} or groups

    def summary(self) -> Summary:
        groups = {metric: self.groups(metric) for metric in self.metrics}
        rates: dict[str, Any] = {metric: error_rate(own) for metric, own in groups.items()}
        return Summary(
            **rates,
            **self.about,
            headline=self.headline,
            utterances=len(self.utterances),
            speakers=len({row.speaker for row in self.utterances} - {""}),
            totals={metric: sum(c.total for c in own.values()) for metric, own in groups.items()},
            intervals={metric: error_interval(own) for metric, own in groups.items()},
            unseen_labels=dict(self.unseen),
            calibration=calibration(self.confidences) if self.confidences else None,
            boundaries=boundary_accuracy(self.boundary_offsets) if self.boundary_offsets else None,
            search=self.search,
        )


def edit_pairs(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str, str]]:
    """The cheapest alignment, with ties broken as Kaldi breaks them."""
    return kaldialign.align(list(reference), list(hypothesis), NOTHING)


def edit_distance(reference: Sequence[Any], hypothesis: Sequence[Any]) -> int:
    if not reference:
        return len(hypothesis)
    return kaldialign.edit_distance(list(reference), list(hypothesis))["total"]


def labels_at(segments: Sequence[Segment], times: Sequence[float]) -> list[str | None]:
    """The label at each time, or None in unlabelled time."""
    places = np.searchsorted([segment.start for segment in segments], times, side="right") - 1
    return [
        segments[i].label if i >= 0 and time < segments[i].end else None
        for i, time in zip(places, times, strict=True)
    ]


def calibration(confidences: Sequence[tuple[float, bool]]) -> dict[str, Any]:
    """Calibration error in percent over equal-count bins, and Brier scores."""
    stated, right = np.array(sorted(confidences, key=lambda pair: pair[0]), float).T
    parts = np.array_split(np.arange(len(stated)), min(_CALIBRATION_BINS, len(stated)))
    bins = [[stated[part].mean(), right[part].mean()] for part in parts]
    gap = sum(len(part) * abs(a - b) for part, (a, b) in zip(parts, bins, strict=True))
    return {
        "error": float(100 * gap / len(stated)),
        "brier": float(np.mean((stated - right) ** 2)),
        "brier_of_constant": float(right.var()),
        "bins": np.array(bins).tolist(),
    }


def boundary_accuracy(offsets: Sequence[float]) -> dict[str, float]:
    """From aligned minus reference times in seconds: percentages within each tolerance."""
    ms = 1000 * np.array(offsets)
    shares = {
        f"within_{limit}_ms": float(100 * np.mean(abs(ms) <= limit + 1e-6))
        for limit in BOUNDARY_TOLERANCES_MS
    }
    return shares | {"mean_offset_ms": float(ms.mean())}
