"""Where a long recording may be in its transcript, so that alignment takes linear time.

The phones are recognised freely. Runs of them that the transcript has too, in the same order, are
anchors. They only bound the search, so a wrong one does no harm.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsn_speech.decoding.graph import Pronunciations
from dsn_speech.decoding.viterbi import viterbi

_BLOCK_FRAMES = 400
_RECOGNISED_FRAMES = 1_500
_RECOGNISED_TOGETHER = 32
_PHONE_COST = 3.0
_RUN_PHONES = 5
# A run that the transcript has more often says little, and would take long to sort out.
_MOST_REPEATS = 64
# An anchor needs a neighbour within so many phones, that lies as far off in sound as in text.
_SUPPORT_PHONES = 40
# A block's words reach so many anchors beyond its ends, and so many phones beyond those.
_SPARE_ANCHORS = 2
_SPARE_PHONES = 20
# Far from any anchor, speech is taken to keep within so many phones of an even pace.
_FURTHEST_PHONES = 1_200


class Block(NamedTuple):
    """During its `frames`, the path keeps to the chains that leave junctions `low` to `high`."""

    frames: slice
    low: int
    high: int


def bounded_blocks(
    scores: np.ndarray, words: Sequence[Pronunciations], states: int, pause: int | None
) -> list[Block]:
    written = [phone for word in words for phone in word[0] if phone != pause]
    word_starts = np.cumsum([0, *(sum(p != pause for p in word[0]) for word in words)])
    starts, heard = _recognised(scores, states, pause)
    anchors = _supported(_longest_chain(_matches(heard, written)))
    frames = np.array([0, *(starts[at] for at, _ in anchors), len(scores)])
    places = np.array([0, *(place for _, place in anchors), len(written)])

    firsts = np.arange(0, len(scores), _BLOCK_FRAMES)
    stops = firsts + _BLOCK_FRAMES
    earlier = (np.searchsorted(frames, firsts, "right") - 1 - _SPARE_ANCHORS).clip(min=0)
    later = (np.searchsorted(frames, stops) + _SPARE_ANCHORS).clip(max=len(frames) - 1)
    lowest = np.maximum(places[earlier], np.interp(firsts, frames, places) - _FURTHEST_PHONES)
    highest = np.minimum(places[later], np.interp(stops, frames, places) + _FURTHEST_PHONES)
    lows = (np.searchsorted(word_starts, lowest - _SPARE_PHONES) - 1).clip(min=0)
    highs = np.searchsorted(word_starts, highest + _SPARE_PHONES).clip(max=len(words))
    return [
        Block(slice(first, stop), low, high)
        for first, stop, low, high in np.stack([firsts, stops, lows, highs], axis=1).tolist()
    ]


def _recognised(scores: np.ndarray, states: int, pause: int | None) -> tuple[list[int], list[int]]:
    """The first frame and the number of each phone that is heard, pauses aside."""
    transitions = np.full((scores.shape[1] // states,) * 2, -_PHONE_COST)
    firsts = range(0, len(scores), _RECOGNISED_FRAMES)
    starts: list[int] = []
    phones: list[int] = []
    for number in range(0, len(firsts), _RECOGNISED_TOGETHER):
        together = firsts[number : number + _RECOGNISED_TOGETHER]
        paths = viterbi([scores[at : at + _RECOGNISED_FRAMES] for at in together], transitions)
        for first, path in zip(together, paths, strict=True):
            begins = np.flatnonzero(path.begins & (path.states // states != pause))
            starts += (first + begins).tolist()
            phones += (path.states[begins] // states).tolist()
    return starts, phones


def _matches(heard: Sequence[int], written: Sequence[int]) -> list[tuple[int, int]]:
    """(place in `heard`, place in `written`) of each shared run. The second descends."""
    places = defaultdict(list)
    for place in reversed(range(len(written) - _RUN_PHONES + 1)):
        places[tuple(written[place : place + _RUN_PHONES])].append(place)
    matches = []
    at = 0
    while at < len(heard):
        own = places.get(tuple(heard[at : at + _RUN_PHONES]), [])
        if len(own) <= _MOST_REPEATS:
            matches += [(at, place) for place in own]
        at += _RUN_PHONES if own else 1
    return matches


def _longest_chain(matches: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most matches that move forward in both sound and text, by patience sorting."""
    end_places: list[int] = []
    ends: list[int] = []
    before = []
    for number, (_, place) in enumerate(matches):
        length = bisect_left(end_places, place)
        before.append(ends[length - 1] if length else -1)
        end_places[length : length + 1] = [place]
        ends[length : length + 1] = [number]
    chain = []
    number = ends[-1] if ends else -1
    while number >= 0:
        chain.append(matches[number])
        number = before[number]
    return chain[::-1]


def _supported(chain: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Without the matches that chance gives, which stand alone."""
    if len(chain) < 3:
        return []
    heard, written = np.diff(chain, axis=0).T
    agree = (heard <= _SUPPORT_PHONES) & (abs(heard - written) <= 1 + 0.2 * written)
    return [chain[number + 1] for number in np.flatnonzero(agree[:-1] & agree[1:]).tolist()]
