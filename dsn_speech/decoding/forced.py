"""Forced alignment: the best timing of a known chain of states."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError

# Keeps the silence of a stop's closure from being taken for a pause.
_PAUSE_COST = 8.0
# A frame's cost in the filler, so that it takes only those that its neighbours fit badly.
_FILLER_COST = 2.0
# How a state was reached, if not by staying in it, which is 0.
_ADVANCE = np.int8(1)
_JUMP = np.int8(2)


class TimedPhone(NamedTuple):
    """Phone number `phone`, on frames [start, stop)."""

    start: int
    stop: int
    phone: int


def force(scores: np.ndarray, chain: np.ndarray, skips: np.ndarray | None = None) -> np.ndarray:
    """Each frame's place in `chain`, as (batch, frames).

    Args:
        scores: (batch, frames, states).
        chain: The states to pass through in order, each for a frame or more.
        skips: (first, stop) rows, each a stretch of the chain that may be left out.
    """
    count, frames, _ = scores.shape
    skips = np.empty((0, 2), int) if skips is None else skips
    # Column i + 1 is chain[i]. Column 0 is before the start, and the last is past the end.
    total = np.full((count, len(chain) + 2), -np.inf)
    total[:, 0] = 0
    toll = np.zeros(len(chain) + 1)
    toll[skips[:, 0]] = _PAUSE_COST
    origin = np.zeros(len(chain) + 1, int)
    origin[skips[:, 1]] = skips[:, 0]
    choices = np.empty((frames + 1, count, len(chain) + 1), np.int8)
    for t in range(frames + 1):
        stay, advance = total[:, 1:], total[:, :-1] - toll
        jump = total[:, skips[:, 0]]
        jumps = jump > advance[:, skips[:, 1]]
        advance[:, skips[:, 1]] = np.maximum(jump, advance[:, skips[:, 1]])
        choices[t] = advance > stay
        choices[t][:, skips[:, 1]] *= np.where(jumps, _JUMP, _ADVANCE)
        if t < frames:
            total[:, 1:-1] = np.maximum(stay, advance)[:, :-1] + scores[:, t, chain]
            total[:, 0] = -np.inf

    rows = np.arange(count)
    place = np.full(count, len(chain))
    path = np.empty((count, frames), int)
    for t in range(frames, 0, -1):
        choice = choices[t, rows, place]
        place = np.where(choice == _JUMP, origin[place] - 1, place - choice)
        path[:, t - 1] = place
    return path


def with_filler(scores: np.ndarray, states: int) -> np.ndarray:
    """`scores` with one more phone, which fits any sound nearly as well as the best one does."""
    filler = scores.max(axis=1, keepdims=True) - _FILLER_COST
    return np.concatenate([scores, filler.repeat(states, axis=1)], axis=1)


def labelled_stretches(
    spans: Sequence[tuple[int, int]], frames: int, pause: int
) -> list[tuple[slice, slice]]:
    """(phones, frames) of each run of `spans` with no gap longer than `pause` frames in it."""
    firsts = [i for i in range(len(spans)) if not i or spans[i][0] - spans[i - 1][1] > pause]
    stretches = []
    for first, stop in pairwise([*firsts, len(spans)]):
        start, end = spans[first][0], spans[stop - 1][1]
        start = 0 if not first and start <= pause else max(start, 0)
        end = frames if stop == len(spans) and end >= frames - pause else end
        stretches.append((slice(first, stop), slice(start, max(end, start + stop - first))))
    return stretches


def align_phones(
    scores: np.ndarray, phones: Sequence[int], states: int, pause: int | None
) -> list[TimedPhone]:
    """Time `phones` by (frames, outputs) `scores`, with an optional `pause` between any two."""
    units: list[tuple[int, bool]] = []
    for before, phone in zip([None, *phones], [*phones, None], strict=True):
        if pause is not None and pause not in (before, phone):
            units.append((pause, True))
        if phone is not None:
            units.append((phone, False))
    if len(scores) < len(phones):
        raise DsnError(
            f"{len(phones)} phones cannot fit in {len(scores)} frames. "
            "Check that the phones belong to this recording."
        )
    if len(scores) * len(units) * states > limits.ALIGNMENT_CELLS:
        raise DsnError("is too long to align at once. Split it into parts of under ten minutes.")
    # Speech too fast for a frame in every state is aligned on the middle states alone.
    used = np.arange(states) if len(scores) >= states * len(phones) else np.array([states // 2])
    chain = np.concatenate([phone * states + used for phone, _ in units])
    optional = np.flatnonzero([is_optional for _, is_optional in units])
    skips = np.stack([optional, optional + 1], axis=1) * len(used)
    unit = force(scores[None], chain, skips)[0] // len(used)
    starts = [0, *(np.flatnonzero(np.diff(unit)) + 1).tolist()]
    return [
        TimedPhone(start, stop, units[unit[start]][0])
        for start, stop in pairwise([*starts, len(unit)])
    ]


def realign_states(
    scores: np.ndarray, targets: np.ndarray, spans: Sequence[tuple[int, int]], states: int
) -> np.ndarray:
    """`targets` with the states inside each span re-timed. Phone boundaries stay where they are."""
    by_length = defaultdict(list)
    for start, stop in spans:
        if stop - start > states and targets[start] >= 0:
            by_length[stop - start].append(start)
    realigned = targets.copy()
    for length, starts in by_length.items():
        frames = np.add.outer(starts, np.arange(length))
        first = (targets[starts] // states * states)[:, None]
        own = scores[frames[:, :, None], first[:, :, None] + np.arange(states)]
        realigned[frames] = first + force(own, np.arange(states))
    return realigned
