"""An encoder's affine maps, with their products in float32, bfloat16 or int8."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import linear

from dsn_speech.core.products import integer_product, product

# From (rows, inputs) to (rows, outputs). Those are in float32, unless the products are in bfloat16.
Linear = Callable[[Tensor], Tensor]

_MIXED_INPUTS = 32
_LARGEST_INT8 = 127


def linear_map(weight: Tensor, bias: Tensor, precision: str) -> Linear:
    """`weight` is (outputs, inputs), as checkpoints have it. Both are in float32."""
    if precision == "int8":
        return _Int8(weight, bias)
    if precision == "bfloat16":
        narrow = weight.bfloat16(), bias.bfloat16()
        return lambda rows: linear(rows.bfloat16(), *narrow)
    return partial(product, right=weight.T, bias=bias)


class _Int8:
    """Each row and each output has its own scale, so a row's result never depends on another row.

    A few inputs are far larger than the rest, which rounding would then lose. So groups of inputs
    are first mixed by a Hadamard matrix, which spreads them out and which the weights undo.
    """

    def __init__(self, weight: Tensor, bias: Tensor):
        self._mix = _hadamard(math.gcd(weight.shape[1], _MIXED_INPUTS)).to(weight.device)
        integers, scales = self._rounded(weight)
        self._weight = integers.T.contiguous()
        self._scales = scales.view(-1)
        self._bias = bias

    def __call__(self, rows: Tensor) -> Tensor:
        integers, scales = self._rounded(rows)
        sums = integer_product(integers, self._weight)
        result = sums.view(torch.float32).copy_(sums).mul_(scales)  # In place, to stay in cache.
        return torch.addcmul(self._bias, result, self._scales, out=result)

    def _rounded(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The mixed rows as int8, and as (rows, 1) what each is to be multiplied by."""
        mixed = (rows.reshape(-1, len(self._mix)) @ self._mix).view(rows.shape)
        largest = torch.maximum(mixed.amax(dim=1, keepdim=True), -mixed.amin(dim=1, keepdim=True))
        scales = largest.clamp_min_(1e-20).div_(_LARGEST_INT8)
        return mixed.mul_(scales.reciprocal()).round_().to(torch.int8), scales


def _hadamard(size: int) -> Tensor:
    """Orthogonal, for a `size` that is a power of two."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5
