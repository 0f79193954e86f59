import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from numerical import blobs
from scipy.spatial.distance import cdist

from dsn_speech.core.runtime import CPU
from dsn_speech.core.settings import preset
from dsn_speech.model.inference import reduce_scores
from dsn_speech.networks.hidden import Fourier
from dsn_speech.networks.stack import Stack
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import Data, grow

SETTINGS = preset(
    "tuned",
    width=(8,),
    blocks=3,
    average=2,
    context=(-2, 0, 1),
    lower_context=(-5, 0, 4),
    lower_stride=3,
)


def stack():
    return grow(Data(blobs(), None, 3), SETTINGS).stack(SETTINGS)


def test_fourier_map_approximates_the_rbf_kernel():
    torch.manual_seed(0)
    rows, scale = torch.randn(20, 5), 0.4
    mapped = Fourier().forward(
        rows @ (scale * torch.randn(5, 100_000)) + 2 * math.pi * torch.rand(100_000)
    )
    np.testing.assert_allclose(
        mapped @ mapped.T, np.exp(-(scale**2) * cdist(rows, rows, "sqeuclidean") / 2), atol=0.02
    )


def test_an_utterance_scores_the_same_alone_and_in_any_batch():
    network, lengths = stack(), [1, 40, 7, 352]
    frames = blobs(400, lengths=lengths)
    alone = [
        network.log_posteriors(Frames.of(rows)) for rows in frames.features.rows.split(lengths)
    ]
    torch.testing.assert_close(network.log_posteriors(frames), torch.cat(alone))


@pytest.mark.parametrize("lower", ["last", "all"])
def test_averaging_equals_the_mean_of_the_shorter_stacks(lower):
    settings, frames = (
        replace(SETTINGS, blocks=4, average=9, lower=lower),
        blobs(50, lengths=[1, 8, 41]),
    )
    network = grow(Data(blobs(), None, 3), settings).stack(settings)
    alone = [Stack(network.blocks[:depth]).log_posteriors(frames) for depth in (2, 3, 4)]
    assert not torch.allclose(alone[0], alone[2], atol=0.01)
    torch.testing.assert_close(network.log_posteriors(frames), (sum(alone) / 3).log_softmax(dim=1))


def test_windows_lose_and_double_nothing():
    network, frames = stack(), blobs(10_007)
    (windowed,) = reduce_scores(network, [frames.features.rows], lambda scores: scores, CPU)
    np.testing.assert_allclose(windowed, network.log_posteriors(frames), atol=1e-5)


def test_nothing_beyond_the_reach_changes_a_frame():
    network, frames = stack(), blobs(200)
    before = network.log_posteriors(frames)
    frames.features.rows[100] += 5
    moved = (network.log_posteriors(frames) - before).abs().amax(dim=1).nonzero() - 100
    assert 5 < moved.abs().max() <= network.reach == SETTINGS.reach
