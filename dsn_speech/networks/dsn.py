"""A Deep Stacking Network: blocks on top of one another. `dsn_speech.training` fits them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import FEATURES, Block, Signal
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.summary import Neighbours


@dataclass(frozen=True)
class Stack:
    """A `Network` of blocks. Its answer is the mean of the logits of the top `average` blocks.

    Blocks with a stride see the frames in groups. With `shifts` over 1, the stack runs so many
    times, with the groups a frame earlier each time, and the mean is over those runs too.
    """

    blocks: tuple[Block, ...]
    average: int = 1
    shifts: int = 1

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, n_outputs) log posteriors, from padded (batch, frames, n_inputs)."""
        return mean_answer(self.top_logits(features, lengths, self.average))

    def top_logits(self, features: Tensor, lengths: Tensor, count: int) -> list[Tensor]:
        """Those of each of the top `count` blocks, as a mean over the shifts."""
        runs = []
        for shift in range(self.shifts):
            later = torch.cat([features[:, :1].expand(-1, shift, -1), features], dim=1)
            climb = self.climb(later, lengths + shift, answering=count)
            runs.append([logits[:, shift:] for _, logits in climb if logits is not None])
        return [_mean(own) for own in zip(*runs, strict=True)]

    def climb(
        self, features: Tensor, lengths: Tensor, answering: int
    ) -> Iterator[tuple[Signal, Tensor | None]]:
        """What each block passes up and, for the top `answering` blocks, its logits."""
        times = torch.arange(features.shape[1], device=features.device)
        signals = {FEATURES: Signal(features, 1)}
        for number, block in enumerate(self.blocks):
            answers = number >= len(self.blocks) - answering
            # A block runs only at the frames that those above will see, unless it needs the rest.
            at = times if answers and not block.summariser else times[:: block.stride]
            parts = [view.splice(signals[view.source], at, lengths) for view in block.views]
            x = torch.cat(parts, dim=-1)
            if block.summariser:
                passed, y = _summarise(
                    block, x, signals[number - 1], at < lengths[:, None], answers
                )
            else:
                y = block.forward(x)
                passed = block.estimates(y[:, :: block.stride] if answers else y)
            signals[number] = Signal(passed, block.stride)
            logits = block.logits(y[:, : len(times)]) if answers and y is not None else None
            yield signals[number], logits

    @property
    def n_inputs(self) -> int:
        return len(self.blocks[0].views[0].mean)

    @property
    def n_outputs(self) -> int:
        return self.blocks[-1].n_outputs

    @property
    def n_parameters(self) -> int:
        return sum(block.n_parameters for block in self.blocks)

    @property
    def widest(self) -> int:
        return max(block.widest for block in self.blocks)

    @property
    def reach(self) -> int:
        reach_of = {FEATURES: 0}
        below = 0
        for number, block in enumerate(self.blocks):
            reach = max(reach_of[view.source] + max(map(abs, view.offsets)) for view in block.views)
            if block.summariser:
                reach = max(reach, below) if block.summariser.reads_below else reach
                reach += block.stride * block.summariser.reach
            below = reach
            reach_of[number] = reach + block.stride - 1
        if block.summariser:
            return reach_of[number] + block.stride * max(map(abs, block.summariser.readout_offsets))
        return reach

    @property
    def lookahead(self) -> int:
        """How many later frames can affect a frame's scores. A word's detector sees few."""
        ahead = {FEATURES: 0}
        for number, block in enumerate(self.blocks):
            own = max(ahead[view.source] + max(*view.offsets, 0) for view in block.views)
            if block.summariser:
                own = max(own, ahead[number - 1]) if block.summariser.reads_below else own
                own += block.stride * block.summariser.reach
            ahead[number] = own
        if block.summariser:
            own += block.stride * max(*block.summariser.readout_offsets, 0)
        return own

    @property
    def period(self) -> int:
        return math.lcm(*(block.stride for block in self.blocks))

    def to(self, runtime: Runtime) -> Self:
        return replace(self, blocks=tuple(block.to(runtime) for block in self.blocks))


def mean_answer(logits: list[Tensor]) -> Tensor:
    """Log posteriors, from the mean of several blocks' logits."""
    return _mean(logits).log_softmax(dim=-1)


def _mean(tensors: Sequence[Tensor]) -> Tensor:
    first, *others = tensors
    return sum(others, first) / len(tensors) if others else first


def _summarise(
    block: Block, x: Tensor, below: Signal, is_real: Tensor, answers: bool
) -> tuple[Tensor, Tensor | None]:
    """Z as (batch, rows, size) and, if the block `answers`, Y as (batch, frames, n_outputs).

    `x` is (batch, rows, inputs), and `is_real` says which of those rows are not padding.
    """
    summariser = block.summariser
    assert summariser
    batch = len(x)
    numbers = torch.arange(batch, device=x.device)
    neighbours = Neighbours(numbers[:, None].where(is_real, -1).flatten())
    start = below.values.flatten(0, 1) if summariser.reads_below else None
    summary = summariser.forward(x.flatten(0, 1), start, neighbours, HIDDEN_MAPS[block.hidden])
    y = None
    if answers:
        y = block.forward(neighbours.splice(summary, summariser.readout_offsets))
        y = y.view(batch, -1, block.n_outputs)
    return summary.view(batch, -1, summariser.size), y
