"""One frozen block."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.inputs import View
from dsn_speech.networks.products import product


class Layer(NamedTuple):
    """rows @ weight + bias."""

    weight: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None:
            return product(rows, self.weight, self.bias)
        return torch.addmm(self.bias, rows, self.weight, out=out)

    def to(self, runtime: Runtime) -> "Layer":
        return Layer(*(tensor.to(runtime.device, runtime.dtype) for tensor in self))


@dataclass(frozen=True)
class Block:
    """Hidden layers and a linear readout, the last of `layers`. In a DSN they are W and U.

    Attributes:
        head: Turns a ridge readout's outputs, which can be negative, into logits.
        states: Outputs per label.
        passes: What blocks above see: the raw "outputs", or the square roots of the posteriors
            of the "states", or of the label "posteriors", with each label's states summed.
        stride: They see it at every so many frames.
    """

    views: tuple[View, ...]
    hidden: str
    layers: tuple[Layer, ...]
    head: Layer | None = None
    states: int = 1
    passes: str = "posteriors"
    stride: int = 1

    @property
    def n_outputs(self) -> int:
        return len(self.layers[-1].bias)

    @property
    def n_estimates(self) -> int:
        return self.n_outputs // (self.states if self.passes == "posteriors" else 1)

    @property
    def n_parameters(self) -> int:
        return sum(t.numel() for layer in (*self.layers, self.head or ()) for t in layer)

    @property
    def widest(self) -> int:
        return max(max(layer.weight.shape) for layer in self.layers)

    def to(self, runtime: Runtime) -> "Block":
        layers = tuple(layer.to(runtime) for layer in self.layers)
        return replace(self, layers=layers, head=self.head and self.head.to(runtime))

    def outputs(self, rows: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            rows = HIDDEN_MAPS[self.hidden].forward(layer(rows))
        return self.layers[-1](rows)

    def logits(self, outputs: Tensor) -> Tensor:
        return (self.head(outputs) if self.head else outputs).float()

    def estimates(self, outputs: Tensor) -> Tensor:
        if self.passes == "outputs":
            return outputs
        posteriors = self.logits(outputs).softmax(dim=1)
        if self.passes == "states":
            return posteriors.sqrt_()
        by_state = [posteriors[:, state :: self.states] for state in range(self.states)]
        return sum(by_state[1:], by_state[0]).sqrt()
