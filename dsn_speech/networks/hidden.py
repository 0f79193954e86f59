"""Hidden maps: from a layer's pre-activations XW + b to its hidden units H, and back."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

# A sigmoid is zero for all purposes here. Much further down it is denormal, which is very slow.
_SATURATED = -20.0


class HiddenMap(ABC):
    def size(self, width: int) -> int:
        """How many hidden units `width` columns of W give."""
        return width

    def bounds(self, width: int) -> tuple[float, float] | None:
        """The lowest and highest value of a unit, if it has them."""
        return 0.0, 1.0

    @abstractmethod
    def forward(self, pre: Tensor) -> Tensor:
        """H as (..., size(width)), from `pre` as (..., width), which it may overwrite."""

    @abstractmethod
    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        """dE/dpre from dE/dH, given `pre` as `forward` left it. May overwrite `grad`."""


class Sigmoid(HiddenMap):
    def forward(self, pre: Tensor) -> Tensor:
        return pre.clamp_min_(_SATURATED).sigmoid_()

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        return torch.ops.aten.sigmoid_backward(grad, pre, grad_input=grad)


class Relu(HiddenMap):
    def bounds(self, width: int) -> None:
        return None

    def forward(self, pre: Tensor) -> Tensor:
        return pre.relu_()

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        return torch.ops.aten.threshold_backward(grad, pre, 0, grad_input=grad)


class KhatriRao(HiddenMap):
    """The tensor DSN's map: all products of two sigmoid layers, each half of W's columns."""

    def size(self, width: int) -> int:
        return (width // 2) * (width - width // 2)

    def forward(self, pre: Tensor) -> Tensor:
        first, second = Sigmoid().forward(pre).tensor_split(2, dim=-1)
        return (first[..., :, None] * second[..., None, :]).flatten(-2)

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        first, second = pre.tensor_split(2, dim=1)
        grad = grad.view(len(pre), first.shape[1], second.shape[1])
        halves = (second[:, None] @ grad.mT)[:, 0], (first[:, None] @ grad)[:, 0]
        return Sigmoid().backward(torch.cat(halves, dim=1), pre)


class Fourier(HiddenMap):
    """Random Fourier features.

    With W ~ N(0, s^2) and b ~ U(0, 2 pi), H(x) . H(y) tends to exp(-s^2 |x - y|^2 / 2).
    """

    def bounds(self, width: int) -> tuple[float, float]:
        return -math.sqrt(2 / width), math.sqrt(2 / width)

    def forward(self, pre: Tensor) -> Tensor:
        return pre.cos().mul_(math.sqrt(2 / pre.shape[-1]))

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        return grad.mul_(pre.sin()).mul_(-math.sqrt(2 / pre.shape[1]))


HIDDEN_MAPS: dict[str, HiddenMap] = {
    "sigmoid": Sigmoid(),
    "relu": Relu(),
    "tensor": KhatriRao(),
    "fourier": Fourier(),
}
