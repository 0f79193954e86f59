"""Blocks as named arrays and JSON values, and back again with their shapes checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from dsn_speech.networks.block import Block, Layer
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.inputs import FEATURES, View

Arrays = dict[str, np.ndarray]


def pack_blocks(blocks: Sequence[Block], prefix: str, arrays: Arrays) -> list[dict[str, Any]]:
    """Add the blocks' tensors to `arrays`, and return the rest as JSON values."""
    described = []
    for number, block in enumerate(blocks):
        tensors: dict[str, torch.Tensor] = {}
        for i, view in enumerate(block.views):
            tensors |= {f"views.{i}.mean": view.mean, f"views.{i}.scale": view.scale}
        layers = {f"layers.{i}": layer for i, layer in enumerate(block.layers)}
        for name, layer in (layers | ({"head": block.head} if block.head else {})).items():
            tensors |= {f"{name}.weight": layer.weight, f"{name}.bias": layer.bias}
        arrays |= {f"{prefix}.{number}.{name}": tensor.numpy() for name, tensor in tensors.items()}
        described.append(
            {
                "views": [{"source": view.source, "offsets": view.offsets} for view in block.views],
                "hidden": block.hidden,
                "layers": len(block.layers),
                "head": block.head is not None,
                "states": block.states,
                "passes": block.passes,
                "stride": block.stride,
            }
        )
    return described


def unpack_blocks(
    described: Sequence[Mapping[str, Any]], prefix: str, arrays: Arrays
) -> tuple[Block, ...]:
    def pair(name: str, first: str = "weight", second: str = "bias") -> list[torch.Tensor]:
        return [
            torch.from_numpy(arrays[f"{prefix}.{name}.{part}"]).float() for part in (first, second)
        ]

    blocks = []
    for n, about in enumerate(described):
        views = tuple(
            View(
                int(view["source"]),
                tuple(map(int, view["offsets"])),
                *pair(f"{n}.views.{i}", "mean", "scale"),
            )
            for i, view in enumerate(about["views"])
        )
        layers = tuple(Layer(*pair(f"{n}.layers.{i}")) for i in range(about["layers"]))
        head = Layer(*pair(f"{n}.head")) if about["head"] else None
        blocks.append(
            Block(
                views,
                about["hidden"],
                layers,
                head,
                int(about["states"]),
                about["passes"],
                int(about["stride"]),
            )
        )
        _check_last_block(blocks)
    return tuple(blocks)


def _check_last_block(blocks: Sequence[Block]) -> None:
    block = blocks[-1]
    require(
        block.passes in ("posteriors", "states", "outputs")
        and 1 <= block.stride <= 6
        and block.states >= 1
        and block.n_outputs % block.states == 0,
        "bad block",
    )
    widths = {FEATURES: len(blocks[0].views[0].mean)} | dict(
        enumerate(b.n_estimates for b in blocks[:-1])
    )
    for view in block.views:
        fits = view.mean.shape == view.scale.shape == (widths[view.source],)
        require(fits and max(map(abs, view.offsets)) <= 200, "inputs do not fit")
    size = sum(view.width for view in block.views)
    for layer in block.layers:
        require(layer.weight.shape == (size, *layer.bias.shape), "layers do not fit")
        size = HIDDEN_MAPS[block.hidden].size(len(layer.bias))
    square = ((block.n_outputs, block.n_outputs), (block.n_outputs,))
    require(not block.head or tuple(t.shape for t in block.head) == square, "head does not fit")


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
