"""The best path through a loop of left-to-right phones, for many utterances at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# What a path pays to begin or end inside a phone, as in a recording that was cut mid-word.
# It is finite so that a recording shorter than a phone's states still has a path.
CUT_PHONE_COST = 10.0
_VALUES_AT_ONCE = 1 << 24
# With fewer phones, trying every pair is as fast as looking up the few that training saw.
_MANY_PHONES = 100
_ROUNDING = 1e-3


@dataclass(frozen=True)
class StatePath:
    """Each frame's state, and whether a phone begins there, which parts a phone from its repeat."""

    states: np.ndarray
    begins: np.ndarray

    def spans(self) -> list[tuple[int, int]]:
        starts = [0, *(np.flatnonzero(self.begins[1:]) + 1).tolist()]
        return list(zip(starts, [*starts[1:], len(self.states)], strict=True))


class _Transitions:
    """The score of phone q after p, and each phone's best way in."""

    def __init__(self, scores: np.ndarray):
        self.scores = scores.astype(np.float32)
        self.into = np.ascontiguousarray(self.scores.T)
        self.values_a_row = self.scores.size

    def best_entries(self, totals: np.ndarray) -> np.ndarray:
        """(rows, phones): for each q, the largest totals[p] + scores[p, q]."""
        return (totals.T[:, :, None] + self.scores[:, None, :]).max(axis=0)


class _BackedOffTransitions(_Transitions):
    """The same in time linear in the phones, for a bigram in which few pairs were seen.

    An unseen pair scores leaving[p] + entering[q], so all of those share one best p. Only the
    pairs that score more than that need trying one by one.
    """

    def __init__(self, scores: np.ndarray):
        super().__init__(scores)
        step = max(1, len(scores) // 64)
        typical = np.median(self.scores[::step] - self.scores[::step].mean(axis=1)[:, None], axis=0)
        self._leaving = np.median(self.scores[:, ::step] - typical[::step], axis=1)
        self._entering = (self.into - self._leaving).min(axis=1)
        seen = self.into - self._leaving - self._entering[:, None] > _ROUNDING
        np.fill_diagonal(seen, True)  # So that every phone has a pair to reduce over.
        following, self._preceding = seen.nonzero()
        self._seen_scores = self.into[seen]
        self._firsts = np.searchsorted(following, np.arange(len(scores)))
        self.values_a_row = len(following)

    def best_entries(self, totals: np.ndarray) -> np.ndarray:
        unseen = (totals + self._leaving).max(axis=1, keepdims=True) + self._entering
        seen = totals.take(self._preceding, axis=1) + self._seen_scores
        return np.maximum(unseen, np.maximum.reduceat(seen, self._firsts, axis=1))


def _prepared(scores: np.ndarray) -> _Transitions:
    if len(scores) >= _MANY_PHONES:
        backed_off = _BackedOffTransitions(scores)
        if backed_off.values_a_row < scores.size / 8:
            return backed_off
    return _Transitions(scores)


def viterbi(scores: Sequence[np.ndarray], transitions: np.ndarray) -> list[StatePath]:
    """Decode each (frames, phones x states) array. transitions[p, q] scores phone q after p."""
    order = sorted(range(len(scores)), key=lambda i: -len(scores[i]))
    paths: dict[int, StatePath] = {}
    prepared = _prepared(transitions)
    while order:
        size = max(1, _VALUES_AT_ONCE // max(scores[order[0]].size, prepared.values_a_row))
        batch = order[:size]
        order = order[size:]
        found = _decode([scores[i] for i in batch], prepared)
        paths.update(zip(batch, found, strict=True))
    return [paths[i] for i in range(len(scores))]


def _decode(scores: list[np.ndarray], transitions: _Transitions) -> list[StatePath]:
    """`scores` come longest first, so that those still running at a frame are a prefix."""
    count = len(scores)
    phones = len(transitions.scores)
    lengths = np.array([len(s) for s in scores])
    frames = int(lengths[0])
    states = scores[0].shape[1] // phones
    running = (lengths > np.arange(frames)[:, None]).sum(axis=1)
    total = np.empty((frames, states, count, phones), np.float32)
    for row, score in enumerate(scores):
        total[: len(score), :, row] = score.reshape(len(score), phones, states).transpose(0, 2, 1)
    total[0, 1:] -= CUT_PHONE_COST

    # Forward: keep only each state's best total. The way back finds the choices again.
    for t in range(1, frames):
        before, now = total[t - 1, :, : running[t]], total[t, :, : running[t]]
        now[0] += np.maximum(before[0], transitions.best_entries(before[-1]))
        now[1:] += np.maximum(before[1:], before[:-1])

    rows = np.arange(count)
    final = total[lengths - 1, :, rows]
    final[:, :-1] -= CUT_PHONE_COST
    last = final.reshape(count, -1).argmax(axis=1)
    state = last // phones
    phone = last % phones
    path = np.empty((frames, count), np.int64)
    begins = np.ones((frames, count), bool)
    for t in range(frames - 1, 0, -1):
        n = int(running[t])
        s = state[:n]
        p = phone[:n]
        own = rows[:n]
        before = total[t - 1]
        path[t, :n] = p * states + s
        entering = before[-1, :n] + transitions.into[p]
        best = entering.argmax(axis=1)
        moves = np.where(s == 0, entering[own, best], before[s - 1, own, p]) > before[s, own, p]
        begins[t, :n] = moves & (s == 0)
        phone[:n] = np.where(begins[t, :n], best, p)
        state[:n] = np.where(moves, (s - 1) % states, s)
    path[0] = phone * states + state
    return [
        StatePath(path[:n, row].copy(), begins[:n, row].copy()) for row, n in enumerate(lengths)
    ]
