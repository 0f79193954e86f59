"""Cutting long recordings into stretches at their pauses."""

from collections.abc import Sequence
from dataclasses import replace

from dsn_speech.phone_sets import is_silence
from dsn_speech.records import Segment, Utterance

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
    return [
        replace(
            utterance,
            id=f"{utterance.id}@{group[0].start:.2f}",
            start=max(utterance.start, group[0].start - _MARGIN),
            end=min(utterance.end, group[-1].end + _MARGIN),
            segments=tuple(group),
        )
        for group in groups
    ]


def keep_apart(
    utterances: Sequence[Utterance], guard: float
) -> tuple[list[Utterance], list[Utterance]]:
    """Drop labels until stretches of one recording in different splits are `guard` seconds apart.

    The later stretch gives way, up to its next pause if one is near. Returns (kept, dropped).
    """
    kept, dropped = [], []
    reached: dict[tuple[object, str], float] = {}
    splits = {u.split for u in utterances}
    for u in sorted(utterances, key=lambda u: u.start):
        free = (
            max((reached.get((u.source, s), -guard) for s in splits - {u.split}), default=-guard)
            + guard
        )
        if u.segments[0].start < free:
            later = [s for s in u.segments if s.start >= free]
            pause = next(
                (s.start for s in later if is_silence(s.label) and s.start < free + guard), free
            )
            dropped.append(replace(u, segments=tuple(s for s in u.segments if s.start < pause)))
            if not (later := [s for s in later if s.start >= pause]):
                continue
            u = replace(u, start=max(u.start, later[0].start - _MARGIN), segments=tuple(later))
        reached[u.source, u.split] = u.segments[-1].end
        kept.append(u)
    return kept, dropped
