"""The inner loops of forced alignment, compiled by numba. Each covers one block of frames.

A block searches only the chains that leave junctions `low` to `high`.
"""

import numpy as np
from numba import njit

from dsn_speech.decoding.graph import Graph

# The place of a path that is between chains.
AT_JUNCTION = -1


@njit(cache=True, nogil=True)
def skip_words(
    graph: Graph, junctions: np.ndarray, origins: np.ndarray, low: int, last: int
) -> None:
    """In place, lets paths leave out words. origins[j - low] is the junction that j came from."""
    skipping = -np.inf
    origin = low
    for j in range(low, last + 1):
        origins[j - low] = j
        if skipping > junctions[j]:
            junctions[j] = skipping
            origins[j - low] = origin
        if j > low and junctions[j - 1] - graph.omit_costs[j - 1] > junctions[j]:
            junctions[j] = junctions[j - 1] - graph.omit_costs[j - 1]
            origins[j - low] = origins[j - 1 - low]
        if junctions[j] - graph.skip_opening > skipping:
            skipping = junctions[j] - graph.skip_opening
            origin = origins[j - low]
        if j < last:
            skipping -= graph.skip_costs[j]


@njit(cache=True, nogil=True)
def advance(
    graph: Graph,
    scores: np.ndarray,
    totals: np.ndarray,
    junctions: np.ndarray,
    low: int,
    high: int,
    moved: np.ndarray,
    arrivals: np.ndarray,
    origins: np.ndarray,
) -> None:
    """Carries each state's and each junction's best total through the frames, in place.

    The last three arguments get a row of choices for each frame: whether each state was entered
    from the one before it, the chain that reached each junction, and as for `skip_words`.
    """
    first_chain, stop_chain = graph.first_chain[low], graph.first_chain[high + 1]
    offset = graph.first_state[first_chain]
    last = low + arrivals.shape[1] - 1
    columns = graph.columns[offset:]
    own_totals = totals[offset:]
    before = junctions[low : last + 1].copy()
    for t in range(len(scores)):
        frame = scores[t]
        frame_moved = moved[t]
        for j in range(low, last + 1):
            before[j - low] = junctions[j]
            junctions[j] = -np.inf
        for chain in range(first_chain, stop_chain):
            entering = before[graph.sources[chain] - low] - graph.entry_costs[chain]
            # Unsigned places spare numba its check for negative ones.
            start = np.uint64(graph.first_state[chain] - offset)
            stop = np.uint64(graph.first_state[chain + 1] - offset)
            total = -np.inf
            for state in range(start, stop):
                staying = own_totals[state]
                frame_moved[state] = entering > staying
                total = max(entering, staying) + frame[columns[state]]
                own_totals[state] = total
                entering = staying
            target = graph.targets[chain]
            if total > junctions[target]:
                junctions[target] = total
                arrivals[t, target - low] = chain
        skip_words(graph, junctions, origins[t], low, last)


@njit(cache=True, nogil=True)
def trace_back(
    graph: Graph,
    low: int,
    moved: np.ndarray,
    arrivals: np.ndarray,
    origins: np.ndarray,
    place: tuple[int, int],
    path: np.ndarray,
) -> tuple[int, int]:
    """Fills `path` with each frame's state, and returns the place before the block.

    A place is a chain and a state, or else AT_JUNCTION and a junction.
    """
    chain, at = place
    offset = graph.first_state[graph.first_chain[low]]
    for t in range(len(path) - 1, -1, -1):
        if chain == AT_JUNCTION:
            chain = arrivals[t, origins[t, at - low] - low]
            at = graph.first_state[chain + 1] - 1
        path[t] = at
        if moved[t, at - offset]:
            if at == graph.first_state[chain]:
                at = graph.sources[chain]
                chain = AT_JUNCTION
            else:
                at -= 1
    return chain, at
