"""Training keeps denormals out without touching the processor's flags, which are the caller's."""

import pytest
import torch
from numerical import blobs

from dsn_speech.core.presets import preset
from dsn_speech.core.runtime import CPU
from dsn_speech.networks.block import Block
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.training.backprop import Backprop
from dsn_speech.training.growth import TrainingData, grow
from dsn_speech.training.job import Batch
from dsn_speech.training.parameters import Parameters
from dsn_speech.training.shampoo import Matrix


def has_denormals(tensor):
    return bool(((tensor != 0) & (tensor.abs() < torch.finfo(tensor.dtype).tiny)).any())


@pytest.mark.parametrize("flushing", [False, True])
def test_training_leaves_the_callers_setting(flushing):
    if not torch.set_flush_denormal(flushing):
        pytest.skip("this processor cannot flush denormals")
    try:
        grow(TrainingData(blobs(), None, 3), preset("tuned", width=(8,), blocks=1))
        assert has_denormals(torch.tensor([1e-30]) * 1e-10) != flushing
    finally:
        torch.set_flush_denormal(False)


def test_a_confident_softmax_gives_no_denormal_gradient():
    layer = Layer(torch.tensor([[0.0, -95.0]]), torch.zeros(2))
    parameters = Parameters(layer, CPU)
    net = Backprop([Block((), "relu", (layer,))], parameters, 1)
    net.gradient(Batch(torch.ones(1, 1), torch.zeros(1, dtype=torch.long)))
    assert not any(map(has_denormals, parameters.grads))


@pytest.mark.parametrize("hidden", ["sigmoid", "tensor"])
def test_saturated_units_are_not_denormal(hidden):
    pre = torch.linspace(-120, 0, 200)[:, None].repeat(1, 2)
    assert not has_denormals(HIDDEN_MAPS[hidden].forward(pre))


@pytest.mark.parametrize("matrices", [(), [Matrix(1, 1)]])
def test_a_dead_units_moments_reach_zero(matrices):
    parameters = Parameters([torch.zeros(1)], CPU, matrices)
    for step in range(1000):
        parameters.grads[0].fill_(1.0 if step == 0 else 0.0)
        parameters.step(0.01)
        assert not has_denormals(parameters.state())
