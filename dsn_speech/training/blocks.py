"""Starting one block, and fitting it by the method that its settings name."""

import math
from collections.abc import Sequence

import torch

from dsn_speech.core.errors import DsnError
from dsn_speech.core.runtime import CPU
from dsn_speech.networks.dsn import Block, Layer
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.training.job import Job
from dsn_speech.training.minibatch import fit_head, fit_minibatch
from dsn_speech.training.rbm import pretrain
from dsn_speech.training.ridge import fit_full_batch, solve_upper

_READOUT_SCALE = 0.3


def fit_block(job: Job, below: Block | None, states: int) -> Block:
    """Train a block, starting from the weights of the one `below`, which stays as it is."""
    settings = job.settings
    layers = random_layers(job)
    if below and settings.block.hidden != "fourier":
        _inherit(layers, below.layers, settings.block.readout)
    elif settings.initial.start == "rbm":
        layers[:-1] = pretrain(job, layers[:-1])
    if settings.fit == "minibatch":
        layers = fit_minibatch(job, layers)
    head = None
    if settings.block.readout == "ridge":
        job = job.wide()
        lower = layers[0].to(job.runtime)
        if settings.fit == "full-batch":
            lower = fit_full_batch(job, lower)
        upper, _ = solve_upper(job, lower)
        layers = [lower, upper]
        head = fit_head(job, lower, upper)
    block = Block(
        job.views,
        settings.block.hidden,
        tuple(layers),
        head,
        states,
        settings.stacking.passes,
        settings.stacking.lower_stride,
    ).to(CPU)
    if not all(tensor.isfinite().all() for layer in block.layers for tensor in layer):
        raise DsnError("training diverged. Lower model.learning_rate.")
    return block


def random_layers(job: Job) -> list[Layer]:
    """The hidden layers and the readout, the same on every rank."""
    settings = job.settings
    generator = job.generator("start", shared=True)
    inputs = job.n_inputs
    width = settings.block.width_at(job.level)
    layers = []
    for _ in range(settings.block.layers):
        weight = torch.randn(inputs, width, generator=generator) * (
            settings.initial.start_scale / inputs**0.5
        )
        bias = torch.zeros(width)
        if settings.block.hidden == "fourier":
            bias.uniform_(0, 2 * math.pi, generator=generator)
        layers.append(Layer(weight, bias))
        inputs = HIDDEN_MAPS[settings.block.hidden].size(width)
    weight = torch.randn(inputs, job.n_outputs, generator=generator) * (
        _READOUT_SCALE / inputs**0.5
    )
    return [*layers, Layer(weight, torch.zeros(job.n_outputs))]


def _inherit(layers: Sequence[Layer], below: Sequence[Layer], readout: str) -> None:
    """Copy what fits. Rows of W for new inputs, and columns for new units, keep their start."""
    if readout == "softmax":
        # Start as the same function as the block below: what is new begins with no effect.
        layers[0].weight[:, : len(below[0].bias)] = 0
        layers[-1].weight.mul_(0.1)
    for new, old in zip(layers, below, strict=True):
        rows, columns = map(min, new.weight.shape, old.weight.shape)
        new.weight[:rows, :columns] = old.weight[:rows, :columns]
        new.bias[:columns] = old.bias[:columns]
