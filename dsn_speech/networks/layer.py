"""The affine map from which every network is built."""

from typing import NamedTuple

import torch
from torch import Tensor

from dsn_speech.core.products import product
from dsn_speech.core.runtime import Runtime


class Layer(NamedTuple):
    """`weight` is (inputs, outputs), and `bias` is (outputs,)."""

    weight: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None:
            return product(rows, self.weight, self.bias)
        return torch.addmm(self.bias, rows, self.weight, out=out)

    def to(self, runtime: Runtime) -> "Layer":
        return Layer(*(tensor.to(runtime.device, runtime.dtype) for tensor in self))
