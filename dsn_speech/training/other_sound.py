"""The sound that keyword detectors are fitted against, and their outputs in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import conv1d, max_pool1d, pad

from dsn_speech.networks.block import Block, View
from dsn_speech.networks.hidden import HIDDEN_MAPS


@dataclass(frozen=True)
class Stretch:
    """Sound that is none of the keywords, with the `weight` that all of it has in the sums.

    Attributes:
        rows: (rows, values), as the frozen blocks pass them up, and standardised.
        is_speech: (rows,).
        is_for_descent: (rows,), or True for all: those that a hidden layer may learn from.
    """

    rows: Tensor
    is_speech: Tensor
    weight: float
    is_for_descent: Tensor | bool = True


@dataclass(frozen=True)
class OtherSound:
    """What keywords are told apart from.

    Attributes:
        blocks: The frozen blocks.
        mean, scale: How their rows are standardised.
        background: The user's own, which nobody has checked for keywords.
        quiet, other: The outputs for no speech, and for speech that is no keyword.
    """

    blocks: tuple[Block, ...]
    mean: Tensor
    scale: Tensor
    shipped: Stretch
    background: Stretch | None
    quiet: int
    other: int

    @property
    def stretches(self) -> list[Stretch]:
        return [self.shipped, self.background] if self.background else [self.shipped]

    def view(self, offsets: Sequence[int]) -> View:
        """Of every row from the first of the `offsets`, which count frames, to the last."""
        stride = self.blocks[-1].stride
        rows = range(min(*offsets, 0) // stride, max(*offsets, 0) // stride + 1)
        own = tuple(stride * row for row in rows)
        return View(len(self.blocks) - 1, own, self.mean, self.scale)

    def targets_of(self, stretch: Stretch) -> Tensor:
        return torch.where(stretch.is_speech, self.other, self.quiet)


def sliding_outputs(block: Block, rows: Tensor) -> Tensor:
    """The readout's Y at each of the standardised `rows`, without forming H."""
    (view,) = block.views
    first, *others = block.layers
    before, after = -view.offsets[0] // block.stride, view.offsets[-1] // block.stride
    kernel = first.weight.view(len(view.offsets), rows.shape[1], -1).permute(2, 1, 0)
    outputs = conv1d(pad(rows.T[None], (before, after), "replicate"), kernel, first.bias)[0].T
    for layer in others:
        outputs = layer(HIDDEN_MAPS[block.hidden].forward(outputs))
    return outputs


def highest_within(scores: Tensor, reach: int) -> Tensor:
    """For each of the (rows,) `scores`, the highest that is at most so many rows away."""
    return max_pool1d(scores[None], 2 * reach + 1, stride=1, padding=reach)[0]
