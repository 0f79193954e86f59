"""Cutting long recordings into stretches at their pauses."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import SPLITS, Segment, Source, Utterance
from dsn_speech.corpora.spans import Spans

# Unlabelled audio kept beside a stretch, so that its first and last frames have real context.
_MARGIN = 0.5


def cut(utterance: Utterance, seconds: float) -> list[Utterance]:
    """Stretches of about `seconds`, and at most about twice that. Long gaps are dropped."""
    groups: list[list[Segment]] = [[]]
    for segment in utterance.segments:
        if group := groups[-1]:
            length = group[-1].end - group[0].start
            gap = segment.start - group[-1].end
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
    utterances: Sequence[Utterance], guard: float, needed: Collection[str] = ()
) -> tuple[list[Utterance], list[Utterance]]:
    """Drop labels until stretches of one recording in different splits are `guard` seconds apart.

    Train gives way to dev, and both to test, since a held-out set has little to spare. But all
    give way to train's examples of the `needed` labels. Returns (kept, dropped).
    """
    by_source: dict[Source, list[Utterance]] = defaultdict(list)
    for u in utterances:
        by_source[u.source].append(u)
    kept: list[Utterance] = []
    dropped: list[Utterance] = []
    for stretches in by_source.values():
        for is_kept, part in _parted(stretches, guard, needed):
            (kept if is_kept else dropped).append(part)
    return kept, dropped


def _parted(
    stretches: Sequence[Utterance], guard: float, needed: Collection[str]
) -> Iterator[tuple[bool, Utterance]]:
    """One recording's stretches, or their parts, each with whether it is kept."""
    train = (s for u in stretches if u.split == "train" for s in u.segments)
    spared = [(s.start, s.end) for s in train if s.label in needed]
    placed: list[tuple[float, float]] = []
    for split in reversed(SPLITS):
        others = placed if split == "train" else placed + spared
        near = Spans((start - guard, end + guard) for start, end in others)
        for u in (u for u in stretches if u.split == split):
            far = [not near.overlaps(s.start, s.end, margin=0) for s in u.segments]
            for is_far, pairs in groupby(zip(far, u.segments, strict=True), lambda pair: pair[0]):
                run = [segment for _, segment in pairs]
                if is_far:
                    placed.append((run[0].start, run[-1].end))
                yield is_far, u if all(far) else _part(u, run)
