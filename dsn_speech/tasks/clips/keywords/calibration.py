"""Detectors' probabilities and thresholds, from their scores on sound that has no keywords."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from dsn_speech.decoding.keywords import OperatingPoint
from dsn_speech.decoding.logistic import sigmoid
from dsn_speech.networks.block import Block
from dsn_speech.tasks.clips.keywords.heads import head_on_logits, head_on_scores
from dsn_speech.tasks.clips.keywords.peaks import count_over, level_of, peaks_of
from dsn_speech.tasks.clips.keywords.shipped import Shipped
from dsn_speech.training.other_sound import sliding_outputs

# False alarms an hour, in all, at the points of the curve.
_CURVE_ALARMS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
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
        head = head_on_logits(outputs[alone], is_fair[alone], own_scores, accepted)
    else:
        head = head_on_scores(outputs[alone], is_fair[alone], own_scores, accepted)

    is_fair[alone] = False
    hours = int(is_counted[: shipped.running].sum()) * row_seconds / 3600
    log_odds = head(outputs).log_softmax(dim=1).double().clamp_max_(-1e-12).exp_().logit_()
    peaks = {output: peaks_of(log_odds[:, output], is_fair[:, output]) for output in keywords}

    def point(each: float, lowest: np.ndarray | float = -math.inf) -> OperatingPoint:
        """At which `each` keyword has so many false alarms an hour, or the `lowest` log-odds."""
        levels = np.full(block.n_outputs, np.inf)
        for output, own in peaks.items():
            levels[output] = min(level_of(own, each * hours), _HIGHEST_LOG_ODDS)
        levels = np.maximum(levels, lowest)
        expected = sum(count_over(own, levels[output]) for output, own in peaks.items()) / hours
        return OperatingPoint(expected, tuple(sigmoid(levels).tolist()))

    asked = false_alarms / len(keywords)
    lowest = head(torch.full((block.n_outputs,), usual.lowest)).clamp_min(0).numpy()
    chosen = point(asked) if asked else point(usual.alarms, lowest)
    curve = tuple(point(alarms / len(keywords)) for alarms in _CURVE_ALARMS)
    return Calibration(replace(block, head=head), chosen, curve, 60 * hours)
