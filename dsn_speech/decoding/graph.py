"""The ways in which a transcript may have been said, as chains of states between junctions.

Junction j lies before word j. Each pronunciation of that word is a chain from junction j to
j + 1. A pause, and speech that the transcript lacks, are chains from a junction back to itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

# A word's pronunciations, each as the numbers of its phones. If the word is optional, the last
# has none.
Pronunciations = Sequence[Sequence[int]]

# The phone of an aside, which is any sound that the transcript does not account for.
ASIDE = -1
_SHORTEST_ASIDE_PHONES = 4
_CLOSURE_FRAMES = 5.5


@dataclass(frozen=True)
class Costs:
    """What a path pays, in nats, for each departure from the transcript.

    Attributes:
        pause: Keeps the silence of a stop's closure from being taken for a pause. One before
            the first word or after the last is free.
        pause_bonus: What each frame of silence gains.
        aside: To begin an aside.
        skip: To leave out a run of words, besides `skipped_phone` for each phone in it.
        optional: To leave out a word that may never have been said.
        filler_frame, aside_frame: For each frame, below the state that fits it best.
    """

    pause: float = 8.0
    pause_bonus: float = 0.0
    aside: float = 50.0
    skip: float = 100.0
    skipped_phone: float = 3.0
    optional: float = 8.0
    filler_frame: float = 3.0
    aside_frame: float = 3.0

    def favouring_silence(self, bonus: float) -> "Costs":
        """A pause then costs more, so that a closure's few frames still do not pay for one."""
        return replace(self, pause=self.pause + _CLOSURE_FRAMES * bonus, pause_bonus=bonus)


STRICT = Costs(aside=np.inf, skip=np.inf)
LENIENT = Costs()


class Graph(NamedTuple):
    """Chains are ordered by the junction that they leave.

    Attributes:
        columns: For each state, the column of the scores that it reads.
        first_state: For each chain, and one past the last.
        sources, targets, entry_costs: For each chain.
        first_chain: For each junction, and one past the last.
        skip_costs: For each word, in a run of skipped words.
        omit_costs: For each word, to leave it out alone. Only an optional word's is finite.
        skip_opening: What a run of skipped words pays once.
    """

    columns: np.ndarray
    first_state: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    entry_costs: np.ndarray
    first_chain: np.ndarray
    skip_costs: np.ndarray
    omit_costs: np.ndarray
    skip_opening: float


def build_graph(
    words: Sequence[Pronunciations], states: np.ndarray, pause: int | None, costs: Costs
) -> Graph:
    """A junction's pronunciations come first among its chains, in their own order.

    Args:
        states: (phones, states a phone), the columns of each phone. The last row is an aside's.
        pause: The phone that may fall between any two words, if there is one.
    """
    is_pause = [False, *(tuple(word[0]) == (pause,) for word in words), False]
    chains: list[tuple[int, int, float, Sequence[int]]] = []
    for junction, word in enumerate([*words, ()]):
        chains += [(junction, junction + 1, 0.0, phones) for phones in word if phones]
        if pause is not None and not is_pause[junction] and not is_pause[junction + 1]:
            is_at_an_end = junction in (0, len(words))
            chains.append((junction, junction, 0 if is_at_an_end else costs.pause, (pause,)))
        if costs.aside < np.inf:
            chains.append((junction, junction, costs.aside, (ASIDE,) * _SHORTEST_ASIDE_PHONES))
    sources, targets, entry_costs, phones = zip(*chains, strict=True)
    return Graph(
        columns=states[list(chain.from_iterable(phones))].astype(np.uint32).ravel(),
        first_state=np.cumsum([0, *map(len, phones)]) * states.shape[1],
        sources=np.array(sources),
        targets=np.array(targets),
        entry_costs=np.array(entry_costs),
        first_chain=np.searchsorted(sources, np.arange(len(words) + 2)),
        skip_costs=np.array([costs.skipped_phone * len(word[0]) for word in words]),
        omit_costs=np.array([np.inf if word[-1] else costs.optional for word in words]),
        skip_opening=costs.skip,
    )
