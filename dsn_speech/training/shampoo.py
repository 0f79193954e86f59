"""One-sided Shampoo (Gupta, Koren and Singer, 2018), on the matrices in one flat tensor.

A layer's inputs are neighbouring frames, which are much alike, so its gradient G points mostly
along a few directions. Multiplying by an inverse root of the running mean of GG' evens
them out. That root changes slowly, and so is seldom computed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import hardshrink

from dsn_speech.core.errors import diverged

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


class _Band(NamedTuple):
    weights: Tensor
    gradient: Tensor
    direction: Tensor
    covariance: Tensor
    root: Tensor
    rate: float


class Shampoo:
    """Updates `weights` in place, from what `gradient` holds at each step.

    Its products are in the gradient's type, which may be narrower than the weights'.
    """

    def __init__(self, weights: Tensor, gradient: Tensor, matrices: Sequence[Matrix]):
        self._weights = weights
        self._gradient = gradient
        self._mean = torch.zeros_like(gradient)
        self._direction = torch.zeros_like(gradient)
        self._bands: list[_Band] = []
        sizes = [matrix.rows * matrix.columns for matrix in matrices]
        flats = (flat.split(sizes) for flat in (weights, gradient, self._direction))
        for matrix, *parts in zip(matrices, *flats, strict=True):
            count = math.ceil(matrix.rows / _MOST_ROWS)
            bands = (part.view(matrix.rows, matrix.columns).tensor_split(count) for part in parts)
            for own, own_gradient, direction in zip(*bands, strict=True):
                square = len(own), len(own)
                covariance, root = own.new_zeros(square), direction.new_zeros(square)
                self._bands.append(
                    _Band(own, own_gradient, direction, covariance, root, matrix.rate)
                )

    @property
    def state(self) -> list[Tensor]:
        """All that it remembers between steps."""
        return [self._mean, *(part for b in self._bands for part in (b.covariance, b.root))]

    def step(self, number: int, rate: float, weight_decay: float) -> None:
        """Steps count from 0."""
        if number % _STEPS_BETWEEN_SAMPLES == 0:
            weight = max(_SAMPLE_WEIGHT, 1 / (1 + number // _STEPS_BETWEEN_SAMPLES))
            for band in self._bands:
                band.covariance.lerp_((band.gradient @ band.gradient.T).to(band.covariance), weight)
        if number % _STEPS_BETWEEN_ROOTS == 0 or number in _EARLY_ROOTS:
            self._mean.copy_(hardshrink(self._mean, _NEGLIGIBLE))
            for band in self._bands:
                band.covariance.copy_(hardshrink(band.covariance, _NEGLIGIBLE))
                band.root.copy_(_inverse_root(band.covariance))

        self._mean.lerp_(self._gradient, 1 - _MOMENTUM)
        torch.lerp(self._gradient, self._mean, _MOMENTUM, out=self._direction)  # Nesterov's.
        if weight_decay:
            self._weights.mul_(1 - rate * weight_decay)
        for band in self._bands:
            update = (band.root @ band.direction).to(band.weights)
            length = torch.linalg.vector_norm(update).add_(_NEGLIGIBLE)
            size = _UPDATE_SIZE * update.numel() ** 0.5
            band.weights.addcmul_(update, length.reciprocal_(), value=-rate * band.rate * size)


def _inverse_root(covariance: Tensor) -> Tensor:
    """Up to a factor, which the update's fixed size removes."""
    damped = covariance / (covariance.diagonal().mean() + _NEGLIGIBLE)
    damped.diagonal().add_(_DAMPING)
    try:
        values, vectors = torch.linalg.eigh(damped)
    except torch.linalg.LinAlgError:
        raise diverged() from None
    return (vectors * values.clamp_min(_DAMPING).pow(-_POWER)) @ vectors.T
