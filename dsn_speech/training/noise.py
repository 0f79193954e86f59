"""Random numbers drawn once and handed out from random places.

Drawing a batch's noise afresh costs as much as one of its matrix products.
"""

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime

_SPARE = 1 << 18


class NoisePool:
    """For tensors of up to `size` values. `kind` is "normal" or "uniform"."""

    def __init__(self, size: int, generator: torch.Generator, runtime: Runtime, kind: str):
        draw = torch.randn if kind == "normal" else torch.rand
        self.values = draw(size + _SPARE, generator=generator).to(runtime.device, runtime.dtype)
        self._places = np.random.default_rng(generator.initial_seed())

    def like(self, tensor: Tensor) -> Tensor:
        start = int(self._places.integers(_SPARE + 1))
        return self.values[start : start + tensor.numel()].view(tensor.shape)

    def skip(self, draws: int) -> None:
        """Go on as if `like` had been called so many times."""
        self._places.integers(_SPARE + 1, size=draws)
