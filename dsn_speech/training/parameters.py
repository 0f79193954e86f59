"""Trainable tensors in one flat buffer, so that a step is one update and at most one message."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.training.adamw import AdamW
from dsn_speech.training.lanes import ONE_LANE, Lanes
from dsn_speech.training.shampoo import Matrix, Shampoo

_WARM_UP = 0.05


class Optimiser(Protocol):
    @property
    def state(self) -> list[Tensor]:
        """All that it remembers between steps."""

    def step(self, number: int, rate: float, weight_decay: float) -> None:
        """Steps count from 0."""


class Parameters:
    """Products read `values` and write `grads`, in the runtime's type. Updates are in float32.

    Args:
        matrices: How the `tensors` form layers, for Shampoo. Without them, AdamW updates them.
        sync_every: If over 1, each rank steps alone, and so often the ranks' weights are averaged.
            Otherwise every step is on the gradient summed over all ranks.
        lanes: For Shampoo. Each has its own gradients, in `grads_of_lanes`, and they add up.
    """

    def __init__(
        self,
        tensors: Sequence[Tensor],
        runtime: Runtime,
        matrices: Sequence[Matrix] = (),
        sync_every: int = 1,
        lanes: Lanes = ONE_LANE,
    ):
        self._runtime = runtime
        self._sync_every = sync_every
        self._shapes = [tensor.shape for tensor in tensors]
        wide = torch.promote_types(runtime.dtype, torch.float32)
        self._master = torch.cat([tensor.flatten().to(runtime.device, wide) for tensor in tensors])
        # In float32 this is the master buffer itself, and copying between them is free.
        self._flat_values = self._master.to(runtime.dtype)
        self._flat_grads = [torch.zeros_like(self._flat_values) for _ in range(lanes.count)]
        self._optimiser: Optimiser
        if matrices:
            self._optimiser = Shampoo(self._master, self._flat_grads, matrices, lanes)
        else:
            self._optimiser = AdamW(self._master, *self._flat_grads)
        self.values = self._split(self._flat_values)
        self.grads_of_lanes = [self._split(flat) for flat in self._flat_grads]
        self.grads = self.grads_of_lanes[0]
        self.steps = 0

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def step(self, rate: float, weight_decay: float = 0.0) -> None:
        if self._sync_every == 1 and self._runtime.ranks > 1:
            self._sum_gradients_of_ranks()
        self._optimiser.step(self.steps, rate, weight_decay)
        self.steps += 1
        if self.steps % self._sync_every == 0:
            self._average_ranks()
        self._flat_values.copy_(self._master)

    def _sum_gradients_of_ranks(self) -> None:
        """In one message, since ranks may differ in their number of lanes."""
        first, *others = self._flat_grads
        first.copy_(self._runtime.total(sum(others, first).to(self._master)))
        for other in others:
            other.zero_()

    def _average_ranks(self) -> None:
        if self._sync_every > 1 and self._runtime.ranks > 1:
            self._runtime.total(self._master).div_(self._runtime.ranks)

    def state(self) -> Tensor:
        """This rank's weights and all that its optimiser remembers, end to end."""
        parts = [self._master, *self._optimiser.state]
        return torch.cat([part.flatten().to(self._master) for part in parts])

    def restore(self, state: Tensor, steps: int) -> None:
        parts = [self._master, *self._optimiser.state]
        for part, stored in zip(parts, state.split([part.numel() for part in parts]), strict=True):
            part.copy_(stored.view(part.shape))
        self._flat_values.copy_(self._master)
        self.steps = steps

    def result(self) -> list[Tensor]:
        """The same on every rank."""
        self._average_ranks()
        return [part.clone() for part in self._split(self._master)]


def triangle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short climb, then a straight line to zero."""
    done = (step + 0.5) / steps
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
