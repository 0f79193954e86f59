"""Detectors' probabilities and thresholds, from their scores on sound that has no keywords."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from dsn_speech.decoding.keywords import OperatingPoint
from dsn_speech.decoding.logistic import sigmoid
from dsn_speech.networks.block import Block
from dsn_speech.networks.layer import Layer
from dsn_speech.tasks.clips.keywords.shipped import Shipped
from dsn_speech.training.detectors import sliding_outputs

# Logits for each unit of a readout's output.
_KEYWORD_GAIN = 16.0
_BACKGROUND_GAIN = 4.0
# A keyword has even odds at this score, or at one that only this share of other words reach.
_LOWEST_EVEN_SCORE = 0.4
_OTHER_WORDS_ACCEPTED = 0.11
_POOLING = 0.5
# Where all but this share of a keyword's own clips score more than the usual gap above that, the
# score for even odds rises by a share of the excess.
_OWN_QUANTILE = 0.1
_USUAL_GAP = 0.2
_GAP_SHARE = 0.5
# False alarms an hour: for each keyword by default, and in all at the points of the curve.
_USUAL_ALARMS = 0.4
# A long phrase is found well above this, so by default it need not have even those alarms.
_LOWEST_USUAL_SCORE = 0.65
_CURVE_ALARMS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# Peaks nearer than so many rows are one, and so near a keyword's own name they are no fault.
_NEAR = 5
_TAIL = 20
# Float32 has few probabilities above the one with these log-odds.
_HIGHEST_LOG_ODDS = 12.0


@dataclass(frozen=True)
class Calibration:
    """The `block` with its head. The false alarms were counted in so many `minutes`."""

    block: Block
    chosen: OperatingPoint
    curve: tuple[OperatingPoint, ...]
    minutes: float


def calibrate(
    block: Block,
    keywords: dict[int, str],
    own_scores: dict[int, list[float]],
    shipped: Shipped,
    row_seconds: float,
    false_alarms: float,
) -> Calibration:
    """Fit the head, and set the thresholds.

    The user's background has no say: one keyword in it would put a threshold out of reach.

    Args:
        keywords: Their names, by output.
        own_scores: For each, its detector's highest output in each of its clips.
        false_alarms: An hour, in all, or 0 for the default.
    """
    outputs = sliding_outputs(block, shipped.rows())
    is_fair = torch.ones_like(outputs, dtype=torch.bool)
    for output, name in keywords.items():
        near = shipped.ends_of(name)[:, None] + np.arange(-_NEAR, _NEAR + 1)
        is_fair[near.clip(0, shipped.length - 1), output] = False
    alone = slice(shipped.running, None)
    words_alone = int((shipped.spans[:, 0] >= shipped.running).sum())
    head = _head(outputs[alone], is_fair[alone], own_scores, words_alone)

    is_fair[alone] = False
    hours = shipped.running * row_seconds / 3600
    log_odds = head(outputs).log_softmax(dim=1).double().clamp_max_(-1e-12).exp_().logit_()
    peaks = {output: _peaks(log_odds[:, output], is_fair[:, output]) for output in keywords}

    def point(each: float, lowest_score: float = -math.inf) -> OperatingPoint:
        """At which `each` keyword has so many false alarms an hour."""
        levels = np.full(block.n_outputs, np.inf)
        for output, own in peaks.items():
            lowest = _KEYWORD_GAIN * lowest_score + float(head.bias[output])
            levels[output] = np.clip(level_of(own, each * hours), lowest, _HIGHEST_LOG_ODDS)
        expected = sum(count_over(own, levels[output]) for output, own in peaks.items()) / hours
        return OperatingPoint(expected, tuple(sigmoid(levels).tolist()))

    asked = false_alarms / len(keywords)
    chosen = point(asked) if asked else point(_USUAL_ALARMS, _LOWEST_USUAL_SCORE)
    curve = tuple(point(alarms / len(keywords)) for alarms in _CURVE_ALARMS)
    return Calibration(replace(block, head=head), chosen, curve, 60 * hours)


def _head(
    outputs: Tensor, is_fair: Tensor, own_scores: dict[int, list[float]], words: int
) -> Layer:
    """From the `outputs` for so many other `words`, each said alone."""
    keywords = list(own_scores)
    gains = torch.full((outputs.shape[1],), _BACKGROUND_GAIN)
    even = torch.full_like(gains, 0.5)
    accepted = _OTHER_WORDS_ACCEPTED * words / len(keywords)
    for output in keywords:
        level = level_of(_peaks(outputs[:, output], is_fair[:, output]), accepted)
        gains[output] = _KEYWORD_GAIN
        even[output] = max(level, _LOWEST_EVEN_SCORE)
    # Each level is from a few dozen words, so it is drawn towards those of the other keywords.
    even[keywords] = even[keywords].lerp(even[keywords].mean(), _POOLING)
    # One voice scores high on its own clips, and on its other words too.
    for output, scores in own_scores.items():
        gap = np.quantile(scores or [0.0], _OWN_QUANTILE) - float(even[output]) - _USUAL_GAP
        even[output] += _GAP_SHARE * max(0.0, float(gap))
    return Layer(torch.diag(gains), -gains * even)


def _peaks(scores: Tensor, is_fair: Tensor) -> np.ndarray:
    """Highest first."""
    highest = max_pool1d(scores[None], 2 * _NEAR + 1, stride=1, padding=_NEAR)[0]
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
