"""Re-timing the states inside phones whose boundaries are known."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np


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
        realigned[frames] = first + _in_order(own)
    return realigned


def _in_order(scores: np.ndarray) -> np.ndarray:
    """From (batch, frames, states), the best path through every state, as (batch, frames)."""
    count, frames, states = scores.shape
    # Column s + 1 is state s, and column 0 is before the start.
    total = np.full((count, states + 1), -np.inf)
    total[:, 0] = 0
    moved = np.empty((frames, count, states), bool)
    for t in range(frames):
        moved[t] = total[:, :-1] > total[:, 1:]
        total[:, 1:] = np.maximum(total[:, :-1], total[:, 1:]) + scores[:, t]
        total[:, 0] = -np.inf
    path = np.full((count, frames), states - 1)
    for t in range(frames - 1, 0, -1):
        path[:, t - 1] = path[:, t] - moved[t, np.arange(count), path[:, t]]
    return path
