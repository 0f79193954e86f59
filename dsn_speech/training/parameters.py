"""Trainable tensors in one flat buffer, so that a step is one all-reduce and one fused update."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.training.adamw import AdamW

_WARM_UP = 0.05


class Parameters:
    """Products read `values` and write `grads`, in the runtime's type. Updates are in float32."""

    def __init__(self, tensors: Sequence[Tensor], runtime: Runtime):
        self._runtime = runtime
        self._shapes = [tensor.shape for tensor in tensors]
        wide = torch.promote_types(runtime.dtype, torch.float32)
        self._master = torch.cat([tensor.flatten().to(runtime.device, wide) for tensor in tensors])
        self._master_grad = torch.zeros_like(self._master)
        self._optimiser = AdamW(self._master, self._master_grad)
        # In float32 these are the master buffers themselves, and copying between them is free.
        self._flat_values = self._master.to(runtime.dtype)
        self._flat_grads = self._master_grad.to(runtime.dtype)
        self.values = self._split(self._flat_values)
        self.grads = self._split(self._flat_grads)

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def step(self, rate: float, weight_decay: float = 0.0) -> None:
        """One AdamW step on the gradient summed over all ranks."""
        self._runtime.total(self._master_grad.copy_(self._flat_grads))
        self._optimiser.step(rate, weight_decay)
        self._flat_values.copy_(self._master)

    def result(self) -> list[Tensor]:
        return [part.clone() for part in self._split(self._master)]


def triangle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short climb, then a straight line to zero."""
    done = (step + 0.5) / steps
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
