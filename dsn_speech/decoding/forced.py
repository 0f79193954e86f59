"""Forced alignment: the best timing of known words or phones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsn_speech.decoding.anchors import Block, bounded_blocks
from dsn_speech.decoding.graph import STRICT, Costs, Graph, Pronunciations, build_graph

# The word of a pause that the transcript does not have.
NO_WORD = -1
# With more pairs of frame and state than this, anchors bound the search.
_MOST_CELLS = 40_000_000


class TimedPhone(NamedTuple):
    """Phone number `phone` on frames [start, stop), from that `pronunciation` of that `word`."""

    start: int
    stop: int
    phone: int
    word: int = NO_WORD
    pronunciation: int = 0


class NoRoomError(Exception):
    """There are too few frames for the phones."""


def align_words(
    scores: np.ndarray,
    words: Sequence[Pronunciations],
    states: int,
    pause: int | None,
    costs: Costs = STRICT,
) -> list[TimedPhone]:
    """The phones that were said, in order. Skipped words have none, and asides leave gaps.

    Args:
        scores: Log likelihoods, as (frames, phones x states). The number after the last phone's
            is a filler, which fits any speech nearly as well as the best phone does.
        pause: The phone that may fall between any two words, if there is one.
    """
    filler = scores.shape[1] // states
    own = np.arange(filler * states).reshape(filler, states)
    columns = np.vstack([own, np.full(states, own.size), np.full(states, own.size + 1)])
    phones = sum(min(map(len, word)) for word in words)
    if phones <= len(scores) < states * phones:  # Too fast for a frame in every state.
        columns = columns[:, [states // 2]]
    graph = build_graph(words, columns, pause, costs)
    blocks = [Block(slice(None), 0, len(words))]
    if len(scores) * len(graph.columns) > _MOST_CELLS:
        blocks = bounded_blocks(scores, words, states, pause)
    path = _Search(graph, scores, states, pause, costs).best_path(blocks)
    if path is None:
        raise NoRoomError
    return _phones_along(path, graph, columns, states)


def _phones_along(
    path: np.ndarray, graph: Graph, columns: np.ndarray, states: int
) -> list[TimedPhone]:
    units = path // columns.shape[1]
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    chains = np.searchsorted(graph.first_state, path[starts], "right") - 1
    sources = graph.sources[chains]
    first_columns = graph.columns[path[starts]]
    table = np.stack(
        [
            starts,
            np.append(starts[1:], len(path)),
            first_columns // states,
            np.where(graph.targets[chains] > sources, sources, NO_WORD),
            chains - graph.first_chain[sources],
        ],
        axis=1,
    )
    timed: list[TimedPhone] = []
    for row in table[first_columns != columns[-1, 0]].tolist():
        phone = TimedPhone(*row)
        if timed and timed[-1].word == phone.word == NO_WORD and timed[-1].stop == phone.start:
            phone = phone._replace(start=timed.pop().start)
        timed.append(phone)
    return timed


class _Search:
    """Viterbi in blocks. Each block's choices are found again on the way back, and never kept."""

    def __init__(
        self, graph: Graph, scores: np.ndarray, states: int, pause: int | None, costs: Costs
    ):
        # numba takes a while to load, and only alignment needs it.
        from dsn_speech.decoding import trellis

        self._trellis = trellis
        self._graph = graph
        self._scores = scores
        self._costs = costs
        self._speech = np.arange(scores.shape[1]) // states != pause
        self._totals = np.full(len(graph.columns), -np.inf)
        self._junctions = np.full(len(graph.first_chain) - 1, -np.inf)

    def best_path(self, blocks: Sequence[Block]) -> np.ndarray | None:
        """Each frame's state, or None if no path reaches the end."""
        graph = self._graph
        self._junctions[0] = 0
        reach = self._spans(blocks[0])[1].stop
        self._trellis.skip_words(graph, self._junctions, np.empty(reach, np.int32), 0, reach - 1)
        checkpoints = []
        for block in blocks:
            states, junctions = self._spans(block)
            checkpoints.append((self._totals[states].copy(), self._junctions[junctions].copy()))
            choices = self._advance(block)
        if self._junctions[-1] == -np.inf:
            return None
        path = np.empty(len(self._scores), np.int64)
        place = self._trellis.AT_JUNCTION, len(self._junctions) - 1
        for block in reversed(blocks):
            states, junctions = self._spans(block)
            self._totals[states], self._junctions[junctions] = checkpoints.pop()
            if block is not blocks[-1]:
                choices = self._advance(block)
            place = self._trellis.trace_back(graph, block.low, *choices, place, path[block.frames])
        return path

    def _spans(self, block: Block) -> tuple[slice, slice]:
        """The block's states, and its junctions."""
        chains = self._graph.first_chain[[block.low, block.high + 1]]
        junctions = slice(block.low, min(block.high + 2, len(self._junctions)))
        return slice(*self._graph.first_state[chains]), junctions

    def _advance(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores = self._scores[block.frames].astype(np.float32)
        filler = scores.max(axis=1, where=self._speech, initial=-1e4) - self._costs.filler_frame
        aside = scores.max(axis=1) - self._costs.aside_frame
        scores[:, ~self._speech] += self._costs.pause_bonus
        states, junctions = self._spans(block)
        moved = np.empty((len(scores), states.stop - states.start), bool)
        arrivals, origins = np.empty((2, len(scores), junctions.stop - junctions.start), np.int32)
        self._trellis.advance(
            self._graph,
            np.column_stack([scores, filler, aside]),
            self._totals,
            self._junctions,
            block.low,
            block.high,
            moved,
            arrivals,
            origins,
        )
        return moved, arrivals, origins
