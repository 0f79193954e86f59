"""One block of a Deep Stacking Network (Deng and Yu, 2011; Deng, Yu and Platt, 2012).

With a row for each frame, where the papers have a column, block k computes

    X_k = [features, estimates of the blocks below]
    H_k = sigmoid(X_k W_k + b_k)
    Y_k = H_k U_k + c_k

In the papers a block's estimates are its Y_k. Other settings change the hidden map, or pass up
posteriors in context, or put summary layers between X and the readout and pass up their summary.
A DBN, an MLP or a TDNN is a single block with several layers.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.networks.summary import Summariser

# The `source` of a view that reads the features, and not a block.
FEATURES = -1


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
        layers: Any hidden layers, and last the linear readout. In the papers they are W and U.
        head: Turns a ridge readout's outputs, which can be negative, into logits.
        states: Outputs for each label.
        passes: Its estimates: the raw "outputs", or the square roots of the posteriors of the
            "states", or of the label "posteriors", with each label's states summed. Or its
            "summary".
        stride: The blocks above see its estimates at every so many frames.
        summariser: Makes the summary, which `layers` then read in place of X. The block runs once
            in `stride` frames, and its readout has the outputs of them all, side by side.
    """

    views: tuple[View, ...]
    hidden: str
    layers: tuple[Layer, ...]
    head: Layer | None = None
    states: int = 1
    passes: str = "posteriors"
    stride: int = 1
    summariser: Summariser | None = None

    def forward(self, x: Tensor) -> Tensor:
        """Y, from X as (..., the views' widths), or from the summary at the readout's offsets."""
        *hidden_layers, readout = self.layers
        h = x
        for layer in hidden_layers:
            h = HIDDEN_MAPS[self.hidden].forward(layer(h))  # H = sigmoid(XW + b)
        return readout(h)  # Y = HU + c

    def logits(self, y: Tensor) -> Tensor:
        return (self.head(y) if self.head else y).float()

    def estimates(self, y: Tensor) -> Tensor:
        """What the blocks above see, as (..., n_estimates), unless that is a summary."""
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
        """For each frame."""
        return len(self.layers[-1].bias) // (self.stride if self.summariser else 1)

    @property
    def n_estimates(self) -> int:
        if self.summariser:
            return self.summariser.size
        return self.n_outputs // self.states if self.passes == "posteriors" else self.n_outputs

    @property
    def weights(self) -> list[Layer]:
        """Every layer from X to Y, in order."""
        return [*(self.summariser.weights if self.summariser else ()), *self.layers]

    def with_weights(self, weights: list[Layer]) -> "Block":
        count = len(self.layers)
        summariser = self.summariser and self.summariser.with_weights(weights[:-count])
        return replace(self, layers=tuple(weights[-count:]), summariser=summariser)

    @property
    def n_hidden_layers(self) -> int:
        return len(self.layers) - 1 + (len(self.summariser.layers) if self.summariser else 0)

    @property
    def n_parameters(self) -> int:
        layers = (*self.weights, self.head) if self.head else self.weights
        return sum(layer.weight.numel() + layer.bias.numel() for layer in layers)

    @property
    def widest(self) -> int:
        return max(max(layer.weight.shape) for layer in self.weights)

    def to(self, runtime: Runtime) -> "Block":
        return replace(
            self.with_weights([layer.to(runtime) for layer in self.weights]),
            views=tuple(view.to(runtime.device) for view in self.views),
            head=self.head.to(runtime) if self.head else None,
        )
