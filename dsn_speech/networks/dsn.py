"""The Deep Stacking Network of Deng and Yu (2011), and of Deng, Yu and Platt (2012).

With a row for each frame, where the papers have a column, block k computes

    X_k = [features, estimates of the blocks below]
    H_k = sigmoid(X_k W_k + b_k)
    Y_k = H_k U_k + c_k

In the papers a block's estimates are its Y_k, and the top block's Y_k is the answer. The other
presets change the hidden map, or pass up posteriors in context. A DBN or an MLP is a single
block with several hidden layers. Each block is fitted on its own, in `dsn_speech.training`.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.products import product

# The `source` of a view that reads the features, and not a block.
FEATURES = -1


class Layer(NamedTuple):
    """An affine map. `weight` is (inputs, outputs), and `bias` is (outputs,)."""

    weight: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None:
            return product(rows, self.weight, self.bias)
        return torch.addmm(self.bias, rows, self.weight, out=out)

    def to(self, runtime: Runtime) -> "Layer":
        return Layer(*(tensor.to(runtime.device, runtime.dtype) for tensor in self))


class Signal(NamedTuple):
    """Features or estimates, as (batch, rows, values), with a row for every `stride` frames."""

    values: Tensor
    stride: int


@dataclass(frozen=True)
class View:
    """A part of X: the features, or block `source`'s estimates, standardised and in context."""

    source: int
    offsets: tuple[int, ...]
    mean: Tensor
    scale: Tensor

    @property
    def width(self) -> int:
        return len(self.offsets) * len(self.mean)

    def to(self, device: torch.device) -> "View":
        return replace(self, mean=self.mean.to(device), scale=self.scale.to(device))

    def splice(self, signal: Signal, times: Tensor, lengths: Tensor) -> Tensor:
        """(batch, times, width): the frames at each time + offsets, with the edges repeated."""
        batch, rows, _ = signal.values.shape
        standardised = torch.addcmul(-self.mean * self.scale, signal.values, self.scale)
        frames = times[:, None] + torch.tensor(self.offsets, device=times.device)
        frames = frames.clamp_min(0).minimum(lengths[:, None, None] - 1)
        first_rows = rows * torch.arange(batch, device=times.device)
        index = first_rows[:, None, None] + frames // signal.stride
        spliced = standardised.flatten(0, 1).index_select(0, index.flatten())
        return spliced.view(batch, len(times), self.width)


@dataclass(frozen=True)
class Block:
    """One module of the stack.

    Attributes:
        views: The parts of X.
        hidden: The name of the hidden map, such as "sigmoid".
        layers: The hidden layers, and last the linear readout. In a DSN they are W and U.
        head: Turns a ridge readout's outputs, which can be negative, into logits.
        states: Outputs for each label.
        passes: Its estimates: the raw "outputs", or the square roots of the posteriors of the
            "states", or of the label "posteriors", with each label's states summed.
        stride: The blocks above see its estimates at every so many frames.
    """

    views: tuple[View, ...]
    hidden: str
    layers: tuple[Layer, ...]
    head: Layer | None = None
    states: int = 1
    passes: str = "posteriors"
    stride: int = 1

    def forward(self, x: Tensor) -> Tensor:
        """Y as (..., n_outputs), from X as (..., the views' widths)."""
        *hidden_layers, readout = self.layers
        h = x
        for layer in hidden_layers:
            h = HIDDEN_MAPS[self.hidden].forward(layer(h))  # H = sigmoid(XW + b)
        return readout(h)  # Y = HU + c

    def logits(self, y: Tensor) -> Tensor:
        return (self.head(y) if self.head else y).float()

    def estimates(self, y: Tensor) -> Tensor:
        """What the blocks above see, as (..., n_estimates)."""
        if self.passes == "outputs":
            return y
        posteriors = self.logits(y).softmax(dim=-1)
        if self.passes == "states":
            return posteriors.sqrt_()
        # Adding slices is several times faster than summing along a short last dimension.
        first, *others = (posteriors[..., state :: self.states] for state in range(self.states))
        return sum(others, first).sqrt()

    @property
    def n_outputs(self) -> int:
        return len(self.layers[-1].bias)

    @property
    def n_estimates(self) -> int:
        return self.n_outputs // self.states if self.passes == "posteriors" else self.n_outputs

    @property
    def n_parameters(self) -> int:
        layers = (*self.layers, self.head) if self.head else self.layers
        return sum(layer.weight.numel() + layer.bias.numel() for layer in layers)

    @property
    def widest(self) -> int:
        return max(max(layer.weight.shape) for layer in self.layers)

    def to(self, runtime: Runtime) -> "Block":
        return replace(
            self,
            views=tuple(view.to(runtime.device) for view in self.views),
            layers=tuple(layer.to(runtime) for layer in self.layers),
            head=self.head.to(runtime) if self.head else None,
        )


@dataclass(frozen=True)
class Stack:
    """A `Network` of blocks. Its answer is the mean of the logits of the top `average` blocks."""

    blocks: tuple[Block, ...]
    average: int = 1

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, n_outputs) logits, from padded (batch, frames, n_inputs) features."""
        times = torch.arange(features.shape[1], device=features.device)
        estimates: list[Signal] = []

        def run(block: Block, at: Tensor) -> Tensor:
            parts = []
            for view in block.views:
                signal = Signal(features, 1) if view.source == FEATURES else estimates[view.source]
                parts.append(view.splice(signal, at, lengths))
            return block.forward(torch.cat(parts, dim=-1))

        # A block that only feeds those above runs only at the frames that they will see.
        for block in self.blocks[: -self.average]:
            y = run(block, times[:: block.stride])
            estimates.append(Signal(block.estimates(y), block.stride))

        logits = []
        for block in self.blocks[-self.average : -1]:
            y = run(block, times)
            estimates.append(Signal(block.estimates(y[:, :: block.stride]), block.stride))
            logits.append(block.logits(y))

        top = self.blocks[-1]
        return sum(logits, top.logits(run(top, times))) / self.average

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
        for number, block in enumerate(self.blocks):
            reach = max(reach_of[view.source] + max(map(abs, view.offsets)) for view in block.views)
            reach_of[number] = reach + block.stride - 1
        return reach

    @property
    def period(self) -> int:
        return math.lcm(*(block.stride for block in self.blocks))

    def to(self, runtime: Runtime) -> "Stack":
        return replace(self, blocks=tuple(block.to(runtime) for block in self.blocks))
