"""Detectors' probabilities and thresholds, from their scores on sound that has no keywords."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from dsn_speech.decoding.keywords import OperatingPoint
from dsn_speech.decoding.logistic import sigmoid
from dsn_speech.networks.block import Block
from dsn_speech.networks.layer import Layer
from dsn_speech.tasks.clips.keywords.shipped import NEAR_ROWS, Shipped
from dsn_speech.training.detectors import sliding_outputs

# Logits for each unit of a readout's output.
_KEYWORD_GAIN = 16.0
_BACKGROUND_GAIN = 4.0
# A keyword has even odds at this score, or at one that only a share of other words reach.
_LOWEST_EVEN_SCORE = 0.4
_POOLING = 0.5
# Where all but this share of a keyword's own clips score more than the usual gap above that, the
# score for even odds rises by a share of the excess.
_OWN_QUANTILE = 0.1
_USUAL_GAP = 0.2
_GAP_SHARE = 0.5
# False alarms an hour, in all, at the points of the curve.
_CURVE_ALARMS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_TAIL = 20
# Float32 has few probabilities above the one with these log-odds.
_HIGHEST_LOG_ODDS = 12.0


class _Usual(NamedTuple):
    """How strict a model is by default.

    Attributes:
        words_accepted: The share of other words, each said alone, that get a label.
        alarms: An hour, for each keyword.
        lowest: The lowest threshold, as an output of the block. A long phrase is found well
            above it, and so need not have even those alarms.
    """

    words_accepted: float
    alarms: float
    lowest: float


_FOR_CLOSED_FORM = _Usual(0.11, 0.4, 0.65)
_FOR_LOGITS = _Usual(0.04, 0.8, 1.5)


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
    gives_logits = block.n_hidden_layers > 0
    usual = _FOR_LOGITS if gives_logits else _FOR_CLOSED_FORM
    is_counted = shipped.is_held_out() | (not gives_logits)
    is_fair = is_counted[:, None].repeat(1, block.n_outputs)
    for output, name in keywords.items():
        is_fair[shipped.is_near(name), output] = False
    alone = slice(shipped.running, None)
    word_starts = shipped.spans[:, 0]
    words_alone = int(is_counted[word_starts[word_starts >= shipped.running]].sum())
    accepted = usual.words_accepted * words_alone / len(keywords)
    if gives_logits:
        head = _head_on_logits(outputs[alone], is_fair[alone], list(keywords), accepted)
    else:
        head = _head(outputs[alone], is_fair[alone], own_scores, accepted)

    is_fair[alone] = False
    hours = int(is_counted[: shipped.running].sum()) * row_seconds / 3600
    log_odds = head(outputs).log_softmax(dim=1).double().clamp_max_(-1e-12).exp_().logit_()
    peaks = {output: _peaks(log_odds[:, output], is_fair[:, output]) for output in keywords}

    def point(each: float, lowest: np.ndarray | float = -math.inf) -> OperatingPoint:
        """At which `each` keyword has so many false alarms an hour, or the `lowest` log-odds."""
        levels = np.full(block.n_outputs, np.inf)
        for output, own in peaks.items():
            levels[output] = min(level_of(own, each * hours), _HIGHEST_LOG_ODDS)
        levels = np.maximum(levels, lowest)
        expected = sum(count_over(own, levels[output]) for output, own in peaks.items()) / hours
        return OperatingPoint(expected, tuple(sigmoid(levels).tolist()))

    asked = false_alarms / len(keywords)
    lowest = head(torch.full((block.n_outputs,), usual.lowest)).numpy()
    chosen = point(asked) if asked else point(usual.alarms, lowest)
    curve = tuple(point(alarms / len(keywords)) for alarms in _CURVE_ALARMS)
    return Calibration(replace(block, head=head), chosen, curve, 60 * hours)


def _head(
    outputs: Tensor, is_fair: Tensor, own_scores: dict[int, list[float]], accepted: float
) -> Layer:
    """From the `outputs` for other words, each said alone. So many are `accepted` by a keyword."""
    keywords = list(own_scores)
    gains = torch.full((outputs.shape[1],), _BACKGROUND_GAIN)
    even = torch.full_like(gains, 0.5)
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


def _head_on_logits(logits: Tensor, is_fair: Tensor, keywords: list[int], accepted: float) -> Layer:
    """As `_head`, for a block that has learnt its odds, which need only be lowered."""
    count = logits.shape[1]
    background = logits[:, [n for n in range(count) if n not in keywords]].logsumexp(dim=1)
    bias = torch.zeros(count)
    for output in keywords:
        level = level_of(_peaks(logits[:, output] - background, is_fair[:, output]), accepted)
        bias[output] = -max(level, 0.0)
    return Layer(torch.eye(count), bias)


def _peaks(scores: Tensor, is_fair: Tensor) -> np.ndarray:
    """Highest first."""
    highest = max_pool1d(scores[None], 2 * NEAR_ROWS + 1, stride=1, padding=NEAR_ROWS)[0]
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
