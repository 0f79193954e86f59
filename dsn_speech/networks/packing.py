"""Blocks as named arrays and JSON values, and back again with their shapes checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.constraints import Between, NotEmpty
from dsn_speech.core.errors import require
from dsn_speech.core.model_settings import Offset, Offsets
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.networks.summary import Summariser, SummaryLayer

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class ViewDescription:
    source: int
    offsets: Offsets


@dataclass(frozen=True)
class SummariserDescription:
    """`offsets` has those of each layer."""

    offsets: Annotated[tuple[tuple[Offset, ...], ...], NotEmpty()]
    readout_offsets: Offsets


@dataclass(frozen=True)
class BlockDescription:
    """All of a block but its tensors. `layers` is their number."""

    views: Annotated[tuple[ViewDescription, ...], NotEmpty()]
    hidden: str
    layers: Annotated[int, Between(1, 33)]
    head: bool
    states: Annotated[int, Between(1, 8)]
    passes: Literal["posteriors", "states", "outputs", "summary"]
    stride: Annotated[int, Between(1, 6)]
    summariser: SummariserDescription | None = None


def pack_blocks(blocks: Sequence[Block], prefix: str) -> tuple[list[dict[str, Any]], Arrays]:
    """Each block's `BlockDescription` as JSON values, and their tensors named after `prefix`."""
    descriptions = []
    tensors = {}
    for number, block in enumerate(blocks):
        name = f"{prefix}.{number}"
        for i, view in enumerate(block.views):
            tensors[f"{name}.views.{i}.mean"] = view.mean
            tensors[f"{name}.views.{i}.scale"] = view.scale
        layers = {f"{name}.layers.{i}": layer for i, layer in enumerate(block.layers)}
        if block.head:
            layers[f"{name}.head"] = block.head
        if block.summariser:
            for i, own in enumerate(block.summariser.layers):
                layers[f"{name}.summariser.{i}.hidden"] = own.hidden
                layers[f"{name}.summariser.{i}.narrow"] = own.narrow
        for layer_name, layer in layers.items():
            tensors[f"{layer_name}.weight"] = layer.weight
            tensors[f"{layer_name}.bias"] = layer.bias
        description: dict[str, Any] = {
            "views": [{"source": view.source, "offsets": view.offsets} for view in block.views],
            "hidden": block.hidden,
            "layers": len(block.layers),
            "head": block.head is not None,
            "states": block.states,
            "passes": block.passes,
            "stride": block.stride,
        }
        if block.summariser:
            description["summariser"] = {
                "offsets": [own.offsets for own in block.summariser.layers],
                "readout_offsets": block.summariser.readout_offsets,
            }
        descriptions.append(description)
    return descriptions, {name: tensor.numpy() for name, tensor in tensors.items()}


def unpack_blocks(
    descriptions: Sequence[BlockDescription], prefix: str, arrays: Arrays
) -> tuple[Block, ...]:
    """Raises KeyError for what is missing, and ValueError for shapes that do not fit."""
    blocks: list[Block] = []
    for number, description in enumerate(descriptions):
        blocks.append(_unpack_block(description, f"{prefix}.{number}", arrays))
        _check_top_block(blocks)
    return tuple(blocks)


def _unpack_block(description: BlockDescription, name: str, arrays: Arrays) -> Block:
    def tensor(part: str) -> Tensor:
        return torch.from_numpy(arrays[f"{name}.{part}"]).float()

    def layer(part: str) -> Layer:
        return Layer(tensor(f"{part}.weight"), tensor(f"{part}.bias"))

    summariser = None
    if about := description.summariser:
        layers = (
            SummaryLayer(offsets, layer(f"summariser.{i}.hidden"), layer(f"summariser.{i}.narrow"))
            for i, offsets in enumerate(about.offsets)
        )
        summariser = Summariser(tuple(layers), about.readout_offsets)
    return Block(
        views=tuple(
            View(view.source, view.offsets, tensor(f"views.{i}.mean"), tensor(f"views.{i}.scale"))
            for i, view in enumerate(description.views)
        ),
        hidden=description.hidden,
        layers=tuple(layer(f"layers.{i}") for i in range(description.layers)),
        head=layer("head") if description.head else None,
        states=description.states,
        passes=description.passes,
        stride=description.stride,
        summariser=summariser,
    )


def _check_top_block(blocks: Sequence[Block]) -> None:
    *below, block = blocks
    require(block.n_outputs % block.states == 0, "states do not fit")
    widths = {number: lower.n_estimates for number, lower in enumerate(below)}
    widths[FEATURES] = Stack(tuple(blocks)).n_inputs
    for view in block.views:
        require(view.mean.shape == view.scale.shape == (widths[view.source],), "inputs do not fit")
    size = sum(view.width for view in block.views)
    require((block.passes == "summary") == bool(block.summariser), "it has no summary to pass")
    if block.summariser:
        _check_summariser(block, block.summariser, below[-1] if below else None)
        size = len(block.summariser.readout_offsets) * block.summariser.size
    for layer in block.layers:
        require(layer.weight.shape == (size, *layer.bias.shape), "layers do not fit")
        size = HIDDEN_MAPS[block.hidden].size(len(layer.bias))
    if block.head:
        outputs = block.n_outputs
        require(block.head.weight.shape == (outputs, outputs), "head does not fit")
        require(block.head.bias.shape == (outputs,), "head does not fit")


def _check_summariser(block: Block, summariser: Summariser, below: Block | None) -> None:
    inputs = sum(view.width for view in block.views)
    first, *others = summariser.layers
    require(first.n_inputs == inputs and all(own.offsets for own in others), "layers do not fit")
    for layer in summariser.layers:
        units = HIDDEN_MAPS[block.hidden].size(len(layer.hidden.bias))
        require(layer.n_inputs in (0, inputs), "layers do not fit")
        require(layer.hidden.weight.shape[1:] == layer.hidden.bias.shape, "layers do not fit")
        require(layer.narrow.weight.shape == (units, summariser.size), "layers do not fit")
        require(layer.narrow.bias.shape == (summariser.size,), "layers do not fit")
    require(len(block.layers[-1].bias) % block.stride == 0, "the readout does not fit")
    if summariser.reads_below:
        theirs = below and (below.passes, below.n_estimates, below.stride)
        require(theirs == ("summary", summariser.size, block.stride), "summaries do not fit")
