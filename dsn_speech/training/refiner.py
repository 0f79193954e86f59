"""Fitting the boundary refiner. It is so small that autograd on the CPU is fast enough."""

import math

import torch
from torch import Tensor

from dsn_speech.networks.refiner import PLACES, REACH, Boundaries, Weights, place_scores
from dsn_speech.training.adamw import AdamW

_BATCH = 128
_RATE = 3e-3
_WARM_UP_STEPS = 30
_WEIGHT_DECAY = 0.1
_NOISE = 0.3
_NOISE_POOL = 1 << 20
# In frames: how far off an aligner may be, and how exact the labels are taken to be.
_LARGEST_ERROR = 0.8 * REACH
_LABEL_SPREAD = 1.5
# So often a phone's label is hidden, so that the weights for unknown labels are trained too.
_HIDDEN_LABELS = 0.1


def fit_weights(start: Weights, spectra: Tensor, truth: Boundaries, steps: int) -> Weights:
    """Each step moves some true boundaries at random, and learns to find them again."""
    generator = torch.Generator().manual_seed(0)
    flat = torch.cat([values.flatten() for values in start.values()])
    gradient = torch.zeros_like(flat)
    optimiser = AdamW(flat, gradient)
    noise = _NOISE * torch.randn(_NOISE_POOL, generator=generator)

    def named(values: Tensor) -> Weights:
        parts = values.split([own.numel() for own in start.values()])
        return {name: part.view_as(start[name]) for name, part in zip(start, parts, strict=True)}

    for step in range(steps):
        batch = truth.some(torch.randint(len(truth.at), (_BATCH,), generator=generator))
        error, hide_left, hide_right = torch.rand(3, _BATCH, generator=generator)
        guess = batch._replace(
            at=(batch.at + (2 * error - 1) * _LARGEST_ERROR).floor(),
            left=batch.left * (hide_left > _HIDDEN_LABELS),
            right=batch.right * (hide_right > _HIDDEN_LABELS),
        )
        distances = ((guess.at - batch.at)[:, None] + PLACES + 0.5).float()
        targets = (-((distances / _LABEL_SPREAD) ** 2) / 2).softmax(dim=1)
        with torch.enable_grad():
            values = flat.detach().requires_grad_()
            scores = place_scores(named(values), spectra, guess, noise[step % (len(noise) // 2) :])
            loss = torch.nn.functional.cross_entropy(scores, targets)
            gradient.copy_(torch.autograd.grad(loss, values)[0])
        rate = _RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
        optimiser.step(step, rate, _WEIGHT_DECAY)
    return named(flat)


def random_weights(shapes: dict[str, tuple[int, ...]]) -> Weights:
    generator = torch.Generator().manual_seed(0)
    return {
        name: torch.zeros(shape)
        if name in ("left", "right")
        else (2 * torch.rand(shape, generator=generator) - 1) / math.sqrt(shape[0])
        for name, shape in shapes.items()
    }
