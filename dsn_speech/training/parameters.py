"""Trainable tensors in one flat buffer, so that a step is one all-reduce and one fused update."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import hardshrink
from torch.optim.adamw import adamw

from dsn_speech.core.runtime import Runtime

_WARM_UP = 0.05
# A dead unit's moments decay into denormals, which are slow. So many steps cannot take them there.
_NEGLIGIBLE, _STEPS_BETWEEN_FLUSHES = 1e-30, 100


class Parameters:
    """Products read `values` and write `grads`, in the runtime's type. Updates are in float32."""

    def __init__(self, tensors: Sequence[Tensor], runtime: Runtime):
        self._runtime, self._shapes = runtime, [tensor.shape for tensor in tensors]
        wide = torch.promote_types(runtime.dtype, torch.float32)
        self._master = torch.cat(
            [tensor.reshape(-1).to(runtime.device, wide) for tensor in tensors]
        )
        self._grad, self._mean, self._square = (torch.zeros_like(self._master) for _ in range(3))
        self._steps = torch.zeros((), device=runtime.device)
        self._taken = 0
        # In float32 these are the master buffers themselves, and copying between them is free.
        self._values, self._grads = self._master.to(runtime.dtype), self._grad.to(runtime.dtype)
        self.values, self.grads = self._split(self._values), self._split(self._grads)

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def step(self, rate: float, weight_decay: float = 0.0) -> None:
        """One AdamW step on the gradient summed over all ranks."""
        self._runtime.total(self._grad.copy_(self._grads))
        adamw(
            [self._master],
            [self._grad],
            [self._mean],
            [self._square],
            [],
            [self._steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=weight_decay,
            eps=1e-6,
            maximize=False,
        )
        self._values.copy_(self._master)
        self._taken += 1
        if self._taken % _STEPS_BETWEEN_FLUSHES == 0:
            for moment in (self._mean, self._square):
                moment.copy_(hardshrink(moment, _NEGLIGIBLE))

    def result(self) -> list[Tensor]:
        return [part.clone() for part in self._split(self._master)]


def triangle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short climb, then a straight line to zero."""
    done = (step + 0.5) / steps
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
