"""How often a detector's peaks pass a level, also beyond the highest that was seen."""

import math

import numpy as np
from torch import Tensor

from dsn_speech.tasks.clips.keywords.shipped import NEAR_ROWS
from dsn_speech.training.other_sound import highest_within

_TAIL = 20


def peaks_of(scores: Tensor, is_fair: Tensor) -> np.ndarray:
    """Highest first."""
    highest = highest_within(scores, NEAR_ROWS)
    return scores[(scores == highest) & is_fair].sort(descending=True).values.double().numpy()


def level_of(peaks: np.ndarray, count: float) -> float:
    """The level that `count` of the `peaks`, highest first, are expected to pass.

    The few highest are too few to go by, and `count` may be under one. So an exponential tail is
    fitted to the highest `_TAIL`.
    """
    if count >= _TAIL:
        return float(peaks[min(round(count), len(peaks) - 1)])
    return float(peaks[_TAIL] + _spread(peaks) * math.log(_TAIL / count))


def count_over(peaks: np.ndarray, level: float) -> float:
    """The inverse of `level_of`."""
    if level <= peaks[_TAIL]:
        return float((peaks > level).sum())
    return _TAIL * math.exp((peaks[_TAIL] - level) / _spread(peaks))


def _spread(peaks: np.ndarray) -> float:
    return float(peaks[:_TAIL].mean() - peaks[_TAIL]) + 1e-9
