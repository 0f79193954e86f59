import pytest
import torch
from numerical import blobs, plain_job
from torch.nn import functional

from dsn_speech.core.model_settings import preset
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.training.blocks import random_layers
from dsn_speech.training.minibatch import Backprop
from dsn_speech.training.parameters import Parameters


class FixedMask:
    def like(self, tensor):
        return 2.0 * (torch.arange(tensor.numel()).view(tensor.shape) % 3 > 0)


@pytest.mark.parametrize("dropout", [None, FixedMask()])
@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize(("hidden", "depth"), [("relu", 1), ("relu", 3), ("sigmoid", 3)])
def test_written_out_step_matches_autograd(hidden, depth, softmax, dropout):
    frames = blobs(50)
    job = plain_job(frames, preset("mlp", hidden=hidden, layers=depth, width=(6,)))
    layers = [layer.to(job.runtime) for layer in random_layers(job)]
    leaves = [tensor.clone().requires_grad_() for layer in layers for tensor in layer]
    out = rows = frames.features.rows.double()
    for i in range(depth):
        out = getattr(torch, hidden)(out @ leaves[2 * i] + leaves[2 * i + 1])
        out = out * dropout.like(out) if dropout else out
    out = out @ leaves[-2] + leaves[-1]
    if softmax:
        functional.cross_entropy(out, frames.targets, reduction="sum").backward()
    else:
        ((out - functional.one_hot(frames.targets)).square().sum() / 2).backward()

    net = Backprop(layers, hidden, 50, job.runtime, softmax=softmax)
    net.gradient(rows, frames.targets, dropout)

    torch.testing.assert_close(net.parameters.grads, [leaf.grad for leaf in leaves])


def test_bfloat16_keeps_updates_too_small_for_it():
    parameters = Parameters([torch.ones(3)], Runtime(CPU.device, torch.bfloat16))
    for _ in range(100):
        parameters.grads[0].fill_(1)
        parameters.step(1e-4)
    torch.testing.assert_close(parameters.result()[0], torch.full((3,), 0.99), atol=1e-4, rtol=0)
