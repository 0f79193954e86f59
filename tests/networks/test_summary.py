"""Stacks whose blocks pass up a summary."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numerical import blobs, log_posteriors
from scipy.special import log_softmax

from dsn_speech.core.presets import preset
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.inference import frame_scores
from dsn_speech.networks.probes import EveryDepth, TopEstimates
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData, grow

SETTINGS = preset(
    "tuned",
    width=(8,),
    summary=6,
    blocks=3,
    layers=(2, 1),
    stride=3,
    spacing=(1, 2),
    context=(-2, 0, 2),
    epochs=(1.0,),
)


@pytest.fixture(scope="module")
def network():
    return grow(TrainingData(blobs(), None, 3), SETTINGS).stack(SETTINGS)


def by_the_equations(network, features):
    """A row at a time: the top summary, and the log posteriors."""
    frames = len(features)
    rows = range(0, frames, 3)

    def near(z, row, offsets):
        return [z[row + o] if 0 <= row + o < len(z) else 0 * z[0] for o in offsets]

    def affine(layer, parts):
        return np.hstack(parts) @ layer.weight.numpy() + layer.bias.numpy()

    z = []
    for block in network.blocks:
        (view,) = block.views
        x = (features - view.mean.numpy()) * view.scale.numpy()
        for layer in block.summariser.layers:
            sums = []
            for row, time in enumerate(rows):
                own = [x[min(max(time + 1 + o, 0), frames - 1)] for o in (-2, 0, 2)]
                parts = (own if layer.n_inputs else []) + near(z, row, layer.offsets)
                change = affine(layer.narrow, [np.maximum(affine(layer.hidden, parts), 0)])
                sums.append(change + (z[row] if z else 0))
            z = [(own - own.mean()) / np.sqrt(own.var() + 1e-5) for own in sums]
    top = network.blocks[-1]
    y = [
        affine(top.layers[0], near(z, row, top.summariser.readout_offsets)) for row in range(len(z))
    ]
    return np.array(z), log_softmax(np.reshape(y, (-1, 3))[:frames], axis=1)


def test_every_utterance_of_a_batch_gets_what_the_equations_give_it_alone(network):
    frames = blobs(90, lengths=[1, 2, 50, 37])
    summaries, expected = zip(
        *(by_the_equations(network, own.numpy()) for own in frames.utterances()), strict=True
    )
    np.testing.assert_allclose(log_posteriors(network, frames), np.vstack(expected), atol=1e-4)
    passed_up = frame_scores(TopEstimates(network.blocks), frames.utterances())
    np.testing.assert_allclose(
        np.vstack([own[::3] for own in passed_up]), np.vstack(summaries), atol=1e-4
    )


def test_shifts_average_the_runs_on_utterances_that_start_earlier(network):
    frames = blobs(90, lengths=[1, 2, 50, 37])
    expected = []
    for own in frames.utterances():
        earlier = [np.vstack([own[:1]] * shift + [own]) for shift in range(3)]
        runs = [by_the_equations(network, rows)[1][-len(own) :] for rows in earlier]
        expected.append(log_softmax(np.mean(runs, axis=0), axis=1))
    shifted = replace(network, shifts=3)
    np.testing.assert_allclose(log_posteriors(shifted, frames), np.vstack(expected), atol=1e-4)


def test_every_block_sees_the_input(network):
    assert [block.summariser.layers[0].n_inputs for block in network.blocks] == [12] * 3


@pytest.mark.parametrize("shifts", [1, 3])
def test_windows_lose_and_double_nothing(network, shifts):
    network, frames = replace(network, shifts=shifts), blobs(10_007)
    (windowed,) = frame_scores(network, [frames.features.rows])
    np.testing.assert_allclose(windowed, log_posteriors(network, frames), atol=1e-5)


def test_nothing_beyond_the_reach_changes_a_frame(network):
    before = log_posteriors(network, blobs(200))
    furthest = 0
    for frame in (99, 100, 101):
        frames = blobs(200)
        frames.features.rows[frame] += 5
        moved = (log_posteriors(network, frames) - before).abs().amax(dim=1).nonzero() - frame
        furthest = max(furthest, moved.abs().max())
    assert network.reach - 4 <= furthest <= network.reach == SETTINGS.reach


@pytest.mark.parametrize("average", [1, 2])
def test_one_pass_gives_the_answer_of_each_shorter_stack(network, average):
    features = blobs(50).features.rows
    (together,) = frame_scores(EveryDepth(network.blocks, average, depths=3), [features])
    shorter = [Stack(network.blocks[:1]), Stack(network.blocks[:2]), Stack(network.blocks, average)]
    expected = torch.hstack([log_posteriors(own, Frames.of(features)) for own in shorter])
    np.testing.assert_allclose(together, expected, atol=1e-5)
