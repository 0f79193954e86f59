"""One-sided Shampoo (Gupta, Koren and Singer, 2018), on the matrices in one flat tensor.

A layer's inputs are neighbouring frames, which are much alike, so its gradient G points mostly
along a few directions. Multiplying by an inverse root of the running mean of GG' evens
them out. That root changes slowly, and so is seldom computed.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import hardshrink

from dsn_speech.core.errors import diverged
from dsn_speech.training.lanes import Lanes

_MOMENTUM = 0.9
# A matrix with more rows is cut into bands, so that the cost grows no faster than the layer's.
_MOST_ROWS = 256
_STEPS_BETWEEN_SAMPLES = 8
_SAMPLE_WEIGHT = 0.1
_STEPS_BETWEEN_ROOTS = 128
# The first estimates are rough, and are soon replaced.
_EARLY_ROOTS = (8, 24, 64)
_DAMPING = 0.03
_POWER = 0.75
# Every update has this root mean square, times the rate: about what AdamW's have.
_UPDATE_SIZE = 0.2
# A dead unit's moments decay into denormals, which are slow.
_NEGLIGIBLE = 1e-20


class Matrix(NamedTuple):
    """A layer's weights with its bias as the last row, and its share of the learning rate."""

    rows: int
    columns: int
    rate: float = 1.0


class _Band:
    """Some rows of a matrix. `gradients` has each lane's part of their gradient."""

    def __init__(self, weights: Tensor, gradients: Sequence[Tensor], rate: float):
        self.weights = weights
        self._gradients = gradients
        self._step_size = rate * _UPDATE_SIZE * weights.numel() ** 0.5
        self.mean = torch.zeros_like(gradients[0])
        self.covariance = weights.new_zeros(len(weights), len(weights))
        self.root = torch.zeros_like(self.covariance, dtype=self.mean.dtype)

    def step(self, number: int, rate: float, weight_decay: float) -> None:
        gradient, *others = self._gradients
        for other in others:
            gradient += other
        if number % _STEPS_BETWEEN_SAMPLES == 0:
            weight = max(_SAMPLE_WEIGHT, 1 / (1 + number // _STEPS_BETWEEN_SAMPLES))
            self.covariance.lerp_((gradient @ gradient.T).to(self.covariance), weight)
        if number % _STEPS_BETWEEN_ROOTS == 0 or number in _EARLY_ROOTS:
            for moment in (self.mean, self.covariance):
                moment.copy_(hardshrink(moment, _NEGLIGIBLE))
            self.root.copy_(_inverse_root(self.covariance))

        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        direction = gradient.lerp_(self.mean, _MOMENTUM)  # Nesterov's.
        update = (self.root @ direction).to(self.weights)
        length = torch.linalg.vector_norm(update).add_(_NEGLIGIBLE)
        self.weights.mul_(1 - rate * weight_decay)
        self.weights.addcmul_(update, length.reciprocal_(), value=-rate * self._step_size)


class Shampoo:
    """Updates `weights` in place, from the sum of what the lanes' `gradients` hold at each step.

    It overwrites the gradients. Its products are in their type, which may be narrower.
    """

    def __init__(
        self, weights: Tensor, gradients: Sequence[Tensor], matrices: Sequence[Matrix], lanes: Lanes
    ):
        self._lanes = lanes
        self._bands = []
        sizes = [matrix.rows * matrix.columns for matrix in matrices]
        flats = (flat.split(sizes) for flat in (weights, *gradients))
        for matrix, *parts in zip(matrices, *flats, strict=True):
            count = math.ceil(matrix.rows / _MOST_ROWS)
            bands = (part.view(matrix.rows, matrix.columns).tensor_split(count) for part in parts)
            for own, *own_gradients in zip(*bands, strict=True):
                self._bands.append(_Band(own, own_gradients, matrix.rate))
        # Dealt out in this order, they give each lane about as much work.
        self._bands.sort(key=lambda band: -len(band.weights) * band.weights.numel())

    @property
    def state(self) -> list[Tensor]:
        return [part for band in self._bands for part in (band.mean, band.covariance, band.root)]

    def step(self, number: int, rate: float, weight_decay: float) -> None:
        def update(lane: int) -> None:
            for band in self._bands[lane :: self._lanes.count]:
                band.step(number, rate, weight_decay)

        self._lanes.run([partial(update, lane) for lane in range(self._lanes.count)])


def _inverse_root(covariance: Tensor) -> Tensor:
    """Up to a factor, which the update's fixed size removes."""
    damped = covariance / (covariance.diagonal().mean() + _NEGLIGIBLE)
    damped.diagonal().add_(_DAMPING)
    try:
        values, vectors = torch.linalg.eigh(damped)
    except torch.linalg.LinAlgError:
        raise diverged() from None
    return (vectors * values.clamp_min(_DAMPING).pow(-_POWER)) @ vectors.T
