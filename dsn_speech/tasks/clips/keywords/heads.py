"""The softmax on detectors' outputs, which decides when a keyword is likelier than not."""

import numpy as np
import torch
from torch import Tensor

from dsn_speech.networks.layer import Layer
from dsn_speech.tasks.clips.keywords.peaks import level_of, peaks_of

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
_USUAL_GAP_IN_LOGITS = 4.0
_GAP_SHARE = 0.5


def head_on_scores(
    outputs: Tensor, is_fair: Tensor, own_scores: dict[int, list[float]], accepted: float
) -> Layer:
    """From the `outputs` for other words, each said alone. So many are `accepted` by a keyword."""
    keywords = list(own_scores)
    gains = torch.full((outputs.shape[1],), _BACKGROUND_GAIN)
    even = torch.full_like(gains, 0.5)
    for output in keywords:
        level = level_of(peaks_of(outputs[:, output], is_fair[:, output]), accepted)
        gains[output] = _KEYWORD_GAIN
        even[output] = max(level, _LOWEST_EVEN_SCORE)
    # Each level is from a few dozen words, so it is drawn towards those of the other keywords.
    even[keywords] = even[keywords].lerp(even[keywords].mean(), _POOLING)
    for output, scores in own_scores.items():
        even[output] = _raised(float(even[output]), scores, _USUAL_GAP)
    return Layer(torch.diag(gains), -gains * even)


def head_on_logits(
    logits: Tensor, is_fair: Tensor, own_scores: dict[int, list[float]], accepted: float
) -> Layer:
    """As `head_on_scores`, for a block that has learnt its odds, which need only be lowered."""
    count = logits.shape[1]
    background = logits[:, [n for n in range(count) if n not in own_scores]].logsumexp(dim=1)
    bias = torch.zeros(count)
    for output, scores in own_scores.items():
        level = level_of(peaks_of(logits[:, output] - background, is_fair[:, output]), accepted)
        bias[output] = -_raised(max(level, 0.0), scores, _USUAL_GAP_IN_LOGITS)
    return Layer(torch.eye(count), bias)


def _raised(even: float, own_scores: list[float], usual_gap: float) -> float:
    """One voice scores high on its own clips, and on its other words too."""
    gap = float(np.quantile(own_scores or [0.0], _OWN_QUANTILE)) - even
    return even + _GAP_SHARE * max(0.0, gap - usual_gap)
