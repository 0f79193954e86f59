"""The sound that keyword detectors are fitted against."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dsn_speech.networks.block import Block, View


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
        stretches: The shipped sound, and then any of the user's own.
        quiet, other: The outputs for no speech, and for speech that is no keyword.
    """

    blocks: tuple[Block, ...]
    mean: Tensor
    scale: Tensor
    stretches: Sequence[Stretch]
    quiet: int
    other: int

    def view(self, offsets: Sequence[int]) -> View:
        """Of every row from the first of the `offsets`, which count frames, to the last."""
        stride = self.blocks[-1].stride
        rows = range(min(*offsets, 0) // stride, max(*offsets, 0) // stride + 1)
        own = tuple(stride * row for row in rows)
        return View(len(self.blocks) - 1, own, self.mean, self.scale)

    def targets_of(self, stretch: Stretch) -> Tensor:
        return torch.where(stretch.is_speech, self.other, self.quiet)
