"""Error counts and their intervals. Counts are pooled, never averaged over utterances."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import kaldialign
import numpy as np

from dsn_speech.core.records import Prediction, Segment, Utterance

METRICS = {
    "frame_state_error": "Frame state error",
    "frame_phone_error": "Frame phone error",
    "segment_error": "Segment error",
    "phone_error_rate": "Phone error rate",
    "clip_error": "Clip error",
}
BOUNDARY_TOLERANCES_MS = (10, 20, 50)
# Stands for the missing side of an insertion or deletion, and for a rejected clip.
NOTHING = ""
_CALIBRATION_BINS = 10
_RESAMPLES = 2000
_FEWEST_GROUPS = 3


@dataclass(frozen=True)
class Scored:
    """One utterance's (errors, total) by metric, and what the model said."""

    id: str
    speaker: str
    counts: dict[str, tuple[int, int]]
    hypothesis: tuple[str, ...]


@dataclass
class Scores:
    """Everything measured on one set. `about` names the set and the rules of scoring."""

    about: dict[str, Any] = field(default_factory=dict)
    utterances: list[Scored] = field(default_factory=list)
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    confidences: list[tuple[float, bool]] = field(default_factory=list)
    boundary_offsets: list[float] = field(default_factory=list)
    unseen: Counter[str] = field(default_factory=Counter)
    example: tuple[Utterance, Prediction] | None = None

    @property
    def metrics(self) -> list[str]:
        return list(self.utterances[0].counts)

    def by_speaker(self, metric: str) -> dict[str, list[int]]:
        """[errors, total] for each speaker or, where there are under three, for each utterance."""
        few = len({row.speaker for row in self.utterances}) < 3
        groups: dict[str, list[int]] = {}
        for row in self.utterances:
            group = groups.setdefault(row.id if few else row.speaker or row.id, [0, 0])
            group[0] += row.counts[metric][0]
            group[1] += row.counts[metric][1]
        return groups

    def summary(self) -> dict[str, Any]:
        """Percentages at the top level, then what a reader needs to trust them."""
        groups = {metric: self.by_speaker(metric) for metric in self.metrics}
        summary: dict[str, Any] = {metric: error_rate(groups[metric]) for metric in groups}
        summary |= self.about
        summary["utterances"] = len(self.utterances)
        summary["speakers"] = len({row.speaker for row in self.utterances} - {""})
        summary["totals"] = {m: sum(total for _, total in groups[m].values()) for m in groups}
        summary["intervals"] = {metric: interval(groups[metric]) for metric in groups}
        summary["unseen_labels"] = dict(self.unseen)
        if self.confidences:
            summary["calibration"] = calibration(self.confidences)
        if self.boundary_offsets:
            summary["boundaries"] = boundary_accuracy(self.boundary_offsets)
        return summary


def error_rate(groups: Mapping[str, Sequence[int]]) -> float:
    errors, total = np.sum(list(groups.values()), axis=0)
    return float(100 * errors / total) if total else 0.0


def interval(
    groups: Mapping[str, Sequence[int]], minus: Mapping[str, Sequence[int]] | None = None
) -> list[float] | None:
    """A 95% bootstrap interval for an error rate, or for its paired difference from another."""
    errors, totals = np.array(list(groups.values()), float).T
    if minus is not None:
        if len(groups) < _FEWEST_GROUPS:
            return None
        errors = errors - [minus[name][0] for name in groups]
    rng, rates = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        chosen = rng.integers(len(errors), size=len(errors))
        rates.append(100 * errors[chosen].sum() / max(totals[chosen].sum(), 1))
    low, high = np.percentile(rates, [2.5, 97.5]).tolist()
    if minus is not None:
        return [low, high]
    # A few groups can agree by luck. No score is surer than if its tokens were independent.
    lowest, highest = _wilson(min(errors.sum(), totals.sum()), max(totals.sum(), 1))
    return [min(low, lowest), max(high, highest)]


def _wilson(errors: float, total: float) -> tuple[float, float]:
    z = 1.96
    centre, spread = errors + z * z / 2, z * (errors * (total - errors) / total + z * z / 4) ** 0.5
    return float(100 * (centre - spread) / (total + z * z)), float(
        100 * (centre + spread) / (total + z * z)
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
