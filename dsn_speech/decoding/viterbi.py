"""The best path through a loop of left-to-right phones, for many utterances at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# What a path pays to begin or end inside a phone, as in a recording that was cut mid-word.
# It is finite so that a recording shorter than a phone's states still has a path.
CUT_PHONE_COST = 10.0
_VALUES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class StatePath:
    """Each frame's state, and whether a phone begins there, which parts a phone from its repeat."""

    states: np.ndarray
    begins: np.ndarray

    def spans(self) -> list[tuple[int, int]]:
        starts = [0, *(np.flatnonzero(self.begins[1:]) + 1).tolist()]
        return list(zip(starts, [*starts[1:], len(self.states)], strict=True))


def viterbi(scores: Sequence[np.ndarray], transitions: np.ndarray) -> list[StatePath]:
    """Decode each (frames, phones x states) array. transitions[p, q] scores phone q after p."""
    order = sorted(range(len(scores)), key=lambda i: -len(scores[i]))
    paths: dict[int, StatePath] = {}
    while order:
        size = max(1, _VALUES_AT_ONCE // max(scores[order[0]].size, transitions.size))
        batch, order = order[:size], order[size:]
        found = _decode([scores[i] for i in batch], transitions.astype(np.float32))
        paths.update(zip(batch, found, strict=True))
    return [paths[i] for i in range(len(scores))]


def _decode(scores: list[np.ndarray], transitions: np.ndarray) -> list[StatePath]:
    """`scores` come longest first, so that those still running at a frame are a prefix."""
    count, phones, lengths = len(scores), len(transitions), np.array([len(s) for s in scores])
    frames, states = int(lengths[0]), scores[0].shape[1] // phones
    running = (lengths > np.arange(frames)[:, None]).sum(axis=1)
    total = np.empty((frames, states, count, phones), np.float32)
    for row, score in enumerate(scores):
        total[: len(score), :, row] = score.reshape(len(score), phones, states).transpose(0, 2, 1)
    total[0, 1:] -= CUT_PHONE_COST

    # Forward: keep only each state's best total. The way back finds the choices again.
    for t in range(1, frames):
        before, now = total[t - 1, :, : running[t]], total[t, :, : running[t]]
        entering = (before[-1].T[:, :, None] + transitions[:, None, :]).max(axis=0)
        now[0] += np.maximum(before[0], entering)
        now[1:] += np.maximum(before[1:], before[:-1])

    rows = np.arange(count)
    final = total[lengths - 1, :, rows]
    final[:, :-1] -= CUT_PHONE_COST
    last = final.reshape(count, -1).argmax(axis=1)
    state, phone = last // phones, last % phones
    path, begins = np.empty((frames, count), np.int64), np.ones((frames, count), bool)
    for t in range(frames - 1, 0, -1):
        n = int(running[t])
        s, p, own, before = state[:n], phone[:n], rows[:n], total[t - 1]
        path[t, :n] = p * states + s
        entering = before[-1, :n] + transitions.T[p]
        best = entering.argmax(axis=1)
        moves = np.where(s == 0, entering[own, best], before[s - 1, own, p]) > before[s, own, p]
        begins[t, :n] = moves & (s == 0)
        phone[:n] = np.where(begins[t, :n], best, p)
        state[:n] = (s - moves) % states
    path[0] = phone * states + state
    return [
        StatePath(path[:n, row].copy(), begins[:n, row].copy()) for row, n in enumerate(lengths)
    ]
