"""Training keeps denormals out without touching the processor's flags, which are the caller's."""

import pytest
import torch
from numerical import blobs

from dsn_speech.core.model_settings import preset
from dsn_speech.core.runtime import CPU
from dsn_speech.networks.dsn import Layer
from dsn_speech.training.growth import TrainingData, grow
from dsn_speech.training.minibatch import Backprop
from dsn_speech.training.parameters import Parameters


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
    net = Backprop([Layer(torch.tensor([[0.0, -95.0]]), torch.zeros(2))], "relu", 1, CPU)
    net.gradient(torch.ones(1, 1), torch.zeros(1, dtype=torch.long))
    assert not any(map(has_denormals, net.parameters.grads))


def test_a_dead_units_moments_reach_zero():
    parameters = Parameters([torch.zeros(1)], CPU)
    for step in range(1000):
        parameters.grads[0].fill_(1.0 if step == 0 else 0.0)
        parameters.step(0.01)
        assert not has_denormals(parameters._optimiser._mean)
