"""Recognising the same samples in another file.

A hash would not do: saving decoded audio as 16 bits rounds each sample, and may add dither. So
a fingerprint is the length and a few random projections, which rounding barely moves.
Models store fingerprints, so what they compute must never change.
"""

import hashlib
import math
from collections.abc import Iterable
from functools import cache

import numpy as np

_PROJECTIONS = 8
_PERIOD = 1 << 13
FINGERPRINT_SIZE = 1 + _PROJECTIONS
# Rounding to 16 bits moves a projection by about a tenth of this.
_TOLERANCE = 1e-4


@cache
def _directions() -> np.ndarray:
    """Rows of random signs, less their means, so that a constant offset has no effect."""
    noise = hashlib.shake_128(b"dsn-speech").digest(_PROJECTIONS * _PERIOD)
    signs = np.frombuffer(noise, np.uint8).reshape(_PROJECTIONS, _PERIOD) % 2 * 2.0 - 1
    return signs - signs.mean(axis=1, keepdims=True)


def fingerprint(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """(FINGERPRINT_SIZE,) from mono blocks, however they are cut."""
    folded = np.zeros(_PERIOD)
    count = 0
    for block in blocks:
        before = count % _PERIOD
        padded = np.zeros(math.ceil((before + len(block)) / _PERIOD) * _PERIOD, np.float32)
        np.clip(block, -1, 1, out=padded[before : before + len(block)])
        folded += padded.reshape(-1, _PERIOD).sum(axis=0)
        count += len(block)
    return np.array([count, *np.einsum("pn,n->p", _directions(), folded) / np.sqrt(count)])


def same_audio(wanted: np.ndarray, known: np.ndarray) -> list[list[int]]:
    """For each row of `wanted`, the rows of `known` that have the same samples, in order."""
    from scipy.spatial import KDTree

    if not len(wanted) or not len(known):
        return [[] for _ in wanted]
    # Recordings fainter than the tolerance are still told apart.
    reach = np.minimum(_TOLERANCE, 0.1 * abs(wanted[:, 1:]).max(axis=1))
    return list(KDTree(known).query_ball_point(wanted, reach, p=np.inf, return_sorted=True))
