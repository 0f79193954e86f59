"""The written-out backward pass, against autograd on the equations written again."""

import pytest
import torch
from numerical import blobs, plain_job
from torch.nn import functional

from dsn_speech.core.presets import preset
from dsn_speech.networks.block import Block
from dsn_speech.networks.summary import Neighbours
from dsn_speech.training.backprop import Backprop
from dsn_speech.training.job import Batch
from dsn_speech.training.minibatch import block_parameters
from dsn_speech.training.starts import random_layers, random_summary_blocks

LENGTHS = [1, 9, 2, 28]


class FixedMask:
    def like(self, tensor):
        return 2.0 * (torch.arange(tensor.numel()).view(tensor.shape) % 3 > 0)


def gradients(job, blocks, batch, dropout=None, **options):
    """Ours, and the same weights as leaves for autograd."""
    parameters = block_parameters(job, blocks)
    Backprop(blocks, parameters, len(batch.x), **options).gradient(batch, dropout)
    return parameters.grads, [value.clone().requires_grad_() for value in parameters.values]


@pytest.mark.parametrize("dropout", [None, FixedMask()])
@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize(("hidden", "depth"), [("relu", 1), ("relu", 3), ("sigmoid", 3)])
def test_a_plain_block_matches_autograd(hidden, depth, softmax, dropout):
    frames = blobs(50)
    job = plain_job(frames, preset("mlp", hidden=hidden, layers=(depth,), width=(6,)))
    block = Block(job.views, hidden, tuple(random_layers(job)))
    out = frames.features.rows.double()
    ours, leaves = gradients(job, [block], Batch(out, frames.targets), dropout, softmax=softmax)
    for i in range(depth):
        out = getattr(torch, hidden)(out @ leaves[2 * i] + leaves[2 * i + 1])
        out = out * dropout.like(out) if dropout else out
    out = out @ leaves[-2] + leaves[-1]
    if softmax:
        functional.cross_entropy(out, frames.targets, reduction="sum").backward()
    else:
        ((out - functional.one_hot(frames.targets)).square().sum() / 2).backward()
    torch.testing.assert_close(ours, [leaf.grad for leaf in leaves])


def summary_job(name, **changes):
    settings = preset(
        name, width=(7, 6), summary=5, stride=2, readout_context=(-1, 0, 2), **changes
    )
    job = plain_job(blobs(), settings)
    generator = torch.Generator().manual_seed(1)
    rows = sum(LENGTHS)
    batch = Batch(
        torch.randn(rows, 4, generator=generator).double(),
        torch.randint(3, (2 * rows,), generator=generator),
        Neighbours(torch.arange(len(LENGTHS)).repeat_interleave(torch.tensor(LENGTHS))),
        (torch.arange(2 * rows) % 7 > 0).double(),
    )
    return job, random_summary_blocks(job, states=1), batch


def in_context(z, offsets):
    """Each sequence on its own, with zeros beyond its ends."""
    padded = [functional.pad(own, (0, 0, 20, 20)) for own in z.split(LENGTHS)]
    return torch.cat(
        [torch.hstack([own[20 + o : len(own) - 20 + o] for o in offsets]) for own in padded]
    )


def block_losses(blocks, leaves, batch, dropout=None, *, detach=True):
    weights = iter(leaves)
    z = None
    losses = []
    for block in blocks:
        z = z.detach() if detach and z is not None else z
        for layer in block.summariser.layers:
            w, b, a, c = (next(weights) for _ in range(4))
            parts = [batch.x] if layer.n_inputs else []
            parts += [] if z is None else [in_context(z, layer.offsets)]
            h = torch.relu(torch.hstack(parts) @ w + b)
            h = h * dropout.like(h) if dropout else h
            total = h @ a + c + (0 if z is None else z)
            centred = total - total.mean(dim=1, keepdim=True)
            z = centred / (centred.square().mean(dim=1, keepdim=True) + 1e-5).sqrt()
        y = in_context(z, block.summariser.readout_offsets) @ next(weights) + next(weights)
        each = functional.cross_entropy(y.view(-1, 3), batch.targets, reduction="none")
        losses.append(each @ batch.is_labelled)
    return losses


@pytest.mark.parametrize("dropout", [None, FixedMask()])
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("tuned", {"layers": (2,)}),
        ("tuned", {"layers": (1, 3, 1), "input_every": 1, "taps": 2}),
        ("tuned", {"layers": (2,), "taps": 0}),
        ("tdnn", {"layers": (5,), "input_every": 2}),
    ],
)
def test_summary_blocks_match_autograd(name, changes, dropout):
    job, blocks, batch = summary_job(name, **changes)
    ours, leaves = gradients(job, blocks, batch, dropout)
    expected = torch.autograd.grad(sum(block_losses(blocks, leaves, batch, dropout)), leaves)
    torch.testing.assert_close(ours, list(expected))


def test_no_gradient_crosses_a_block():
    job, blocks, batch = summary_job("tuned", blocks=3, layers=(2,))
    ours, leaves = gradients(job, blocks, batch)
    for depth in (1, 2):
        without_upper, _ = gradients(job, blocks[:depth], batch)
        torch.testing.assert_close(ours[: len(without_upper)], without_upper, rtol=0, atol=0)
    # Had any crossed, the first block's would differ.
    crossing = torch.autograd.grad(sum(block_losses(blocks, leaves, batch, detach=False)), leaves)
    assert not torch.allclose(crossing[0], ours[0], atol=1e-3)
