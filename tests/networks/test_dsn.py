import math

import numpy as np
import pytest
import torch
from numerical import blobs, in_turn, log_posteriors
from scipy.spatial.distance import cdist
from scipy.special import expit, log_softmax

from dsn_speech.core.presets import preset
from dsn_speech.core.runtime import CPU
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.hidden import Fourier
from dsn_speech.networks.inference import frame_scores
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData, grow
from dsn_speech.training.inputs import InputReader, store_estimates

SETTINGS = in_turn(
    width=(8,),
    blocks=3,
    average=2,
    context=(-2, 0, 1),
    lower_context=(-5, 0, 4),
    lower_stride=3,
)


def stack():
    return grow(TrainingData(blobs(), None, 3), SETTINGS).stack(SETTINGS)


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
        log_posteriors(network, Frames.of(rows)) for rows in frames.features.rows.split(lengths)
    ]
    torch.testing.assert_close(log_posteriors(network, frames), torch.cat(alone))


@pytest.mark.parametrize("lower", ["last", "all"])
def test_averaging_equals_the_mean_of_the_shorter_stacks(lower):
    settings, frames = (
        SETTINGS.changed(blocks=4, average=9, lower=lower),
        blobs(50, lengths=[1, 8, 41]),
    )
    network = grow(TrainingData(blobs(), None, 3), settings).stack(settings)
    alone = [log_posteriors(Stack(network.blocks[:depth]), frames) for depth in (2, 3, 4)]
    assert not torch.allclose(alone[0], alone[2], atol=0.01)
    torch.testing.assert_close(log_posteriors(network, frames), (sum(alone) / 3).log_softmax(dim=1))


def test_windows_lose_and_double_nothing():
    network, frames = stack(), blobs(10_007)
    (windowed,) = frame_scores(network, [frames.features.rows])
    np.testing.assert_allclose(windowed, log_posteriors(network, frames), atol=1e-5)


def test_nothing_beyond_the_reach_changes_a_frame():
    network, frames = stack(), blobs(200)
    before = log_posteriors(network, frames)
    frames.features.rows[100] += 5
    moved = (log_posteriors(network, frames) - before).abs().amax(dim=1).nonzero() - 100
    assert 5 < moved.abs().max() <= network.reach == SETTINGS.reach


def test_the_papers_stack_computes_the_papers_equations():
    settings = preset("paper", width=(6,), blocks=3, context=(0,), iterations=1, lower="all")
    frames = blobs(100)
    network = grow(TrainingData(frames, None, 3), settings).stack(settings)
    inputs = [frames.features.rows.numpy()]
    for block in network.blocks:
        parts = zip(inputs, block.views, strict=True)
        x = np.hstack([(part - view.mean.numpy()) * view.scale.numpy() for part, view in parts])
        (w, b), (u, c) = ([tensor.numpy() for tensor in layer] for layer in block.layers)
        inputs.append(expit(x @ w + b) @ u + c)
    head = [tensor.numpy() for tensor in network.blocks[-1].head]
    expected = log_softmax(inputs[-1] @ head[0] + head[1], axis=1)
    np.testing.assert_allclose(log_posteriors(network, frames), expected, atol=1e-3)


def test_training_gathers_the_inputs_that_a_forward_pass_splices():
    network = Stack(stack().blocks)
    frames = blobs(90, lengths=[1, 2, 50, 37])
    store_estimates(network.blocks[:-1], [1], frames, CPU)
    top = network.blocks[-1]
    x = InputReader(top.views, frames, 90, CPU)(torch.arange(90))
    gathered = top.logits(top.forward(x)).log_softmax(dim=1)
    torch.testing.assert_close(gathered, log_posteriors(network, frames))
