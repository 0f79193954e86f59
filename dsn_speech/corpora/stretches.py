"""Cutting long recordings into stretches at their pauses."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from dsn_speech.phone_sets import is_silence
from dsn_speech.records import SPLITS, Segment, Source, Utterance

# Unlabelled audio kept beside a stretch, so that its first and last frames have real context.
_MARGIN = 0.5


def cut(utterance: Utterance, seconds: float) -> list[Utterance]:
    """Stretches of about `seconds`, and at most about twice that. Long gaps are dropped."""
    groups: list[list[Segment]] = [[]]
    for segment in utterance.segments:
        if group := groups[-1]:
            length, gap = group[-1].end - group[0].start, segment.start - group[-1].end
            at_pause = gap > 0 or is_silence(group[-1].label)
            if gap > 2 * _MARGIN or length >= (seconds if at_pause else 2 * seconds):
                groups.append([])
        groups[-1].append(segment)
    if len(groups) == 1 and utterance.end - utterance.start <= 3 * seconds:
        return [utterance]
    return [_part(utterance, group) for group in groups]


def _part(utterance: Utterance, segments: Sequence[Segment]) -> Utterance:
    return replace(
        utterance,
        id=f"{utterance.id}@{segments[0].start:.2f}",
        start=max(utterance.start, segments[0].start - _MARGIN),
        end=min(utterance.end, segments[-1].end + _MARGIN),
        segments=tuple(segments),
    )


def keep_apart(
    utterances: Sequence[Utterance], guard: float
) -> tuple[list[Utterance], list[Utterance]]:
    """Drop labels until stretches of one recording in different splits are `guard` seconds apart.

    Train gives way to dev, and both to test, since a held-out set has little to spare.
    Returns (kept, dropped).
    """
    kept: list[Utterance] = []
    dropped: list[Utterance] = []
    by_source: dict[Source, list[Utterance]] = defaultdict(list)
    for u in utterances:
        by_source[u.source].append(u)
    for stretches in by_source.values():
        placed: list[Utterance] = []
        for split in reversed(SPLITS):
            spans = sorted(
                (u.segments[0].start - guard, u.segments[-1].end + guard) for u in placed
            )
            starts, reached = [a for a, _ in spans], [0, *accumulate((b for _, b in spans), max)]
            for u in (u for u in stretches if u.split == split):
                far = [reached[bisect_left(starts, s.end)] <= s.start for s in u.segments]
                if all(far):
                    placed.append(u)
                    continue
                for keep, run in groupby(zip(far, u.segments, strict=True), lambda pair: pair[0]):
                    (placed if keep else dropped).append(_part(u, [s for _, s in run]))
        kept += placed
    return kept, dropped
