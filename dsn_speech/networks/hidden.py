"""Hidden maps: from a layer's pre-activations XW + b to its hidden units H, and back."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor


class HiddenMap(ABC):
    def size(self, width: int) -> int:
        """How many hidden units `width` columns of W give."""
        return width

    @abstractmethod
    def forward(self, pre: Tensor) -> Tensor:
        """H as (..., size(width)), from `pre` as (..., width), which it may overwrite."""

    @abstractmethod
    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        """dE/dpre from dE/dH, given `pre` as `forward` left it. May overwrite `grad`."""


class Sigmoid(HiddenMap):
    def forward(self, pre: Tensor) -> Tensor:
        return pre.sigmoid_()

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        return torch.ops.aten.sigmoid_backward(grad, pre, grad_input=grad)


class Relu(HiddenMap):
    def forward(self, pre: Tensor) -> Tensor:
        return pre.relu_()

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        return torch.ops.aten.threshold_backward(grad, pre, 0, grad_input=grad)


class KhatriRao(HiddenMap):
    """The tensor DSN's map: all products of two sigmoid layers, each half of W's columns."""

    def size(self, width: int) -> int:
        return (width // 2) * (width - width // 2)

    def forward(self, pre: Tensor) -> Tensor:
        first, second = pre.sigmoid_().tensor_split(2, dim=-1)
        return (first[..., :, None] * second[..., None, :]).flatten(-2)

    def backward(self, grad: Tensor, pre: Tensor) -> Tensor:
        first, second = pre.tensor_split(2, dim=1)
        grad = grad.view(len(pre), first.shape[1], second.shape[1])
        halves = (grad * second[:, None, :]).sum(dim=2), (grad * first[:, :, None]).sum(dim=1)
        return Sigmoid().backward(torch.cat(halves, dim=1), pre)


class Fourier(HiddenMap):
    """Random Fourier features.

    With W ~ N(0, s^2) and b ~ U(0, 2 pi), H(x) . H(y) tends to exp(-s^2 |x - y|^2 / 2).
    """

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
