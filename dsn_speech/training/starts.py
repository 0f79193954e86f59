"""The weights from which blocks start. They are the same on every rank."""

import math
from collections.abc import Sequence

import torch

from dsn_speech.networks.block import Block
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.networks.summary import Summariser, SummaryLayer
from dsn_speech.training.job import Job

_READOUT_SCALE = 0.3
# A layer that adds to a summary starts with a smaller say than the one that makes it.
_ADDING_SCALE = 0.5


def random_layers(job: Job) -> list[Layer]:
    """The hidden layers and the readout of a block that has no summary."""
    block = job.settings.block
    generator = job.generator("start", shared=True)
    inputs = job.n_inputs
    width = block.width_at(job.level)
    layers = []
    for _ in range(block.layers_at(job.level)):
        layers.append(_hidden_layer(job, inputs, width, generator))
        inputs = HIDDEN_MAPS[block.hidden].size(width)
    return [*layers, _random_layer(inputs, job.n_outputs, _READOUT_SCALE, generator)]


def random_summary_blocks(job: Job, states: int) -> list[Block]:
    """A whole stack of blocks that pass up summaries."""
    block = job.settings.block
    summaries = job.settings.summaries
    size = summaries.summary
    generator = job.generator("start", shared=True)
    blocks = []
    depth = 0
    for level in range(job.settings.stacking.blocks):
        width = block.width_at(level)
        units = HIDDEN_MAPS[block.hidden].size(width)
        layers = []
        for number in range(block.layers_at(level)):
            offsets = summaries.offsets_at(depth)
            depth += 1
            features = 0 if number % summaries.input_every else job.n_inputs
            hidden = _hidden_layer(job, features + len(offsets) * size, width, generator)
            narrow = _random_layer(units, size, _ADDING_SCALE if offsets else 1.0, generator)
            layers.append(SummaryLayer(offsets, hidden, narrow))
        inputs = len(summaries.readout_context) * size
        readout = _random_layer(inputs, summaries.stride * job.n_outputs, _READOUT_SCALE, generator)
        blocks.append(
            Block(
                job.views,
                block.hidden,
                (readout,),
                states=states,
                passes="summary",
                stride=summaries.stride,
                summariser=Summariser(tuple(layers), summaries.readout_context),
            )
        )
    return blocks


def inherit(layers: Sequence[Layer], below: Sequence[Layer], readout: str) -> None:
    """Copy what fits. Rows of W for new inputs, and columns for new units, keep their start."""
    if readout == "softmax":
        # Start as the same function as the block below: what is new begins with no effect.
        layers[0].weight[:, : len(below[0].bias)] = 0
        layers[-1].weight.mul_(0.1)
    for new, old in zip(layers, below, strict=True):
        rows, columns = map(min, new.weight.shape, old.weight.shape)
        new.weight[:rows, :columns] = old.weight[:rows, :columns]
        new.bias[:columns] = old.bias[:columns]


def _hidden_layer(job: Job, inputs: int, width: int, generator: torch.Generator) -> Layer:
    initial = job.settings.initial
    layer = _random_layer(inputs, width, initial.start_scale, generator)
    if job.settings.block.hidden == "fourier":
        layer.bias.uniform_(0, 2 * math.pi, generator=generator)
    else:
        layer.bias.fill_(initial.start_bias)
    return layer


def _random_layer(inputs: int, outputs: int, scale: float, generator: torch.Generator) -> Layer:
    weight = torch.randn(inputs, outputs, generator=generator) * (scale / inputs**0.5)
    return Layer(weight, torch.zeros(outputs))
