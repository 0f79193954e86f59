"""The tiers of our guesses, and which of their labels the user has since made their own."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count
from typing import NamedTuple

from dsn_speech.core.records import Segment
from dsn_speech.formats.text import clean_label
from dsn_speech.formats.textgrid import TextGrid, interval_tier
from dsn_speech.formats.tiers import PREDICTED, Tier

# In a file's text, the quoted name of the tier that records our guesses.
RECORD_MARK = re.compile(rf'"{PREDICTED}(-[0-9]+)?-original"')
# ELAN rounds to milliseconds, so a boundary that moved by less was not moved.
_UNMOVED = 0.0011
_SLIVER = 0.06


class TierNames(NamedTuple):
    predicted: str
    probability: str
    checked: str
    original: str

    @classmethod
    def ending(cls, number: str) -> "TierNames":
        name = PREDICTED + number
        return cls(name, f"{name}-probability", f"checked{number}", f"{name}-original")

    @classmethod
    def beside(cls, taken: Collection[str]) -> "TierNames":
        names = (cls.ending(f"-{n}" if n > 1 else "") for n in count(1))
        return next(own for own in names if set(own).isdisjoint(taken))


@dataclass(frozen=True)
class Guesses:
    """The labels of a predicted tier, by what the user did to them, and the `marks` of checking."""

    changed: Sequence[Segment] = ()
    checked: Sequence[Segment] = ()
    untouched: Sequence[Segment] = ()
    marks: Sequence[Segment] = ()
    tier_names: Collection[str] = ()

    @property
    def accepted(self) -> list[Segment]:
        return sorted([*self.changed, *self.checked], key=lambda s: s.start)


def predicted_tiers(grid: TextGrid, said: Sequence[Segment]) -> tuple[Tier, ...]:
    """To add to `grid`: the labels, and their probabilities."""
    return guess_tiers(grid, said, (), ())[:2]


def guess_tiers(
    grid: TextGrid, said: Sequence[Segment], accepted: Sequence[Segment], marks: Sequence[Segment]
) -> tuple[Tier, ...]:
    """To add to `grid`. What the user has `accepted` before is not on record as our guess."""
    contents = (
        sorted([*said, *accepted], key=lambda s: s.start),
        [replace(s, label=f"{s.probability:.2f}") for s in said],
        marks,
        said,
    )
    names = TierNames.beside([tier.name for tier in grid.tiers])
    return tuple(
        interval_tier(name, own, grid.start, grid.end)
        for name, own in zip(names, contents, strict=True)
    )


def in_gaps(
    said: Sequence[Segment], labelled: Sequence[Segment], start: float, end: float
) -> list[Segment]:
    """What was `said` wherever `labelled` has nothing. That may overlap, as speakers do."""
    taken = sorted(labelled, key=lambda s: s.start)
    kept = []
    starts, ends = [s.start for s in said], [s.end for s in said]
    reached = accumulate((s.end for s in taken), max, initial=start)
    for first, last in zip(reached, [*(s.start for s in taken), end], strict=True):
        if first < last:
            kept += _inside(
                said[bisect_right(ends, first) : bisect_left(starts, last)], first, last
            )
    return kept


def _inside(segments: Sequence[Segment], start: float, end: float) -> list[Segment]:
    """`segments` cut to a gap. A sliver of the labelled phone next door goes to its neighbour."""
    pieces = [replace(s, start=max(s.start, start), end=min(s.end, end)) for s in segments]
    kept = [
        p
        for p, s in zip(pieces, segments, strict=True)
        if p.duration >= min(_SLIVER, s.duration / 2)
    ]
    if kept and pieces[0].start == start and kept[0].start < start + _SLIVER:
        kept[0] = replace(kept[0], start=start)
    if kept and pieces[-1].end == end and kept[-1].end > end - _SLIVER:
        kept[-1] = replace(kept[-1], end=end)
    return kept


def without_guesses(tiers: Sequence[Tier]) -> tuple[Tier, ...]:
    """All but those that `fill` added, if it left a record of its guesses."""
    names = _recorded_names(tiers) or ()
    return tuple(tier for tier in tiers if tier.name not in names)


def guesses_in(tiers: Sequence[Tier]) -> Guesses:
    """Without a record of them, no correction can be told."""
    if not (names := _recorded_names(tiers)):
        return Guesses()
    labels = {
        tier.name: [replace(s, label=text) for s in tier.segments if (text := clean_label(s.label))]
        for tier in tiers
        if tier.name in names and not tier.points
    }
    marks = labels.get(names.checked, [])
    changed, checked, untouched = [], [], []
    for s in labels.get(names.predicted, []):
        if _is_marked(s, marks):
            checked.append(s)
        elif _is_among(s, labels[names.original]):
            untouched.append(s)
        else:
            changed.append(s)
    return Guesses(changed, checked, untouched, marks, names)


def _recorded_names(tiers: Sequence[Tier]) -> TierNames | None:
    for tier in tiers:
        if not tier.points and (record := RECORD_MARK.fullmatch(f'"{tier.name}"')):
            return TierNames.ending(record[1] or "")
    return None


def _is_marked(segment: Segment, marks: Sequence[Segment]) -> bool:
    place = bisect_left(marks, segment.middle, key=lambda mark: mark.end)
    return place < len(marks) and marks[place].start <= segment.middle


def _is_among(segment: Segment, others: Sequence[Segment]) -> bool:
    place = bisect_left(others, segment.start - _UNMOVED, key=lambda other: other.start)
    return any(
        other.label == segment.label
        and max(abs(other.start - segment.start), abs(other.end - segment.end)) <= _UNMOVED
        for other in others[place : place + 2]
    )
