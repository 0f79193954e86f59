"""The published method: U in closed form, and full-batch descent on W through that solution.

Symbols follow Deng, Yu and Platt (2012), but frames are rows: H = map(XW + b), Y = [H 1] U, and
E = |Y - T|^2 + ridge |U|^2. Neither H nor a dense T ever exists for the whole corpus.
"""

import math

import torch

from dsn_speech.core.products import by_onednn, product
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.training.job import Job
from dsn_speech.training.normal_equations import (
    NormalEquations,
    RoundedNormalEquations,
    spaced_rows,
)
from dsn_speech.training.parameters import Parameters


def solve_upper(job: Job, lower: Layer) -> tuple[Layer, float]:
    """The best U for this W, and the error E that it leaves."""
    hidden = HIDDEN_MAPS[job.settings.block.hidden]
    units = hidden.size(len(lower.bias))
    shape = units, job.n_outputs, job.runtime.device
    bounds = hidden.bounds(len(lower.bias)) if job.settings.closed_form.round_units else None
    sums = RoundedNormalEquations(*shape, bounds) if bounds else NormalEquations(*shape)
    pre = None
    # Adding floats to the float64 sums costs units^2 whatever their number, so chunks stay long.
    for rows, targets in job.chunks(max(units if bounds else min(units, 512), len(lower.weight))):
        if not by_onednn(rows) and (pre is None or len(pre) != len(rows)):
            pre = spaced_rows(rows, len(lower.bias))
        sums.add(hidden.forward(lower(rows, out=pre)), targets)
    upper, error = sums.solve(job.settings.closed_form.ridge, job.runtime)
    return Layer(upper[:-1].contiguous(), upper[-1].contiguous()).to(job.runtime), error


def lower_gradient(job: Job, lower: Layer, upper: Layer) -> Layer:
    """This rank's part of dE/dW and dE/db.

    U is at its optimum, so its own dependence on W adds nothing to the gradient.
    """
    hidden = HIDDEN_MAPS[job.settings.block.hidden]
    weight, bias = torch.zeros_like(lower.weight), torch.zeros_like(lower.bias)
    for rows, targets in job.chunks(max(len(upper.weight), len(lower.weight))):
        pre = lower(rows)
        error = upper(hidden.forward(pre))
        error.scatter_add_(1, targets[:, None], error.new_full((len(rows), 1), -1))
        back = hidden.backward(product(error, upper.weight.T), pre)
        weight.add_(product(rows.T, back), alpha=2)
        bias.add_(back.sum(dim=0), alpha=2)
    return Layer(weight, bias)


def fit_full_batch(job: Job, lower: Layer) -> Layer:
    """W after descent on E from `lower`, with U solved anew at every step."""
    job.progress.begin(
        f"block {job.level + 1}: full-batch steps", job.settings.closed_form.iterations
    )
    descend = _fista if job.settings.closed_form.optimiser == "fista" else _adam
    return descend(job, lower.to(job.runtime))


def _adam(job: Job, start: Layer) -> Layer:
    parameters = Parameters(start, job.runtime)
    lower = Layer(*parameters.values)
    for _ in range(job.settings.closed_form.iterations):
        gradient = lower_gradient(job, lower, solve_upper(job, lower)[0])
        for buffer, part in zip(parameters.grads, gradient, strict=True):
            buffer.copy_(part)
        parameters.step(job.settings.learning_rate)
        job.progress.step()
    return Layer(*parameters.result())


def _fista(job: Job, start: Layer) -> Layer:
    """Accelerated descent. If E rises, the momentum restarts and the step is halved.

    The first step moves W by the learning rate (root mean square), whatever the corpus's size.
    """
    current = torch.cat([start.weight, start.bias[None]])
    extrapolated = current
    momentum = 1.0
    step_size = 0.0
    lowest_error = math.inf
    for _ in range(job.settings.closed_form.iterations):
        lower = Layer(extrapolated[:-1], extrapolated[-1])
        upper, error = solve_upper(job, lower)
        if error <= lowest_error:
            lowest_error = error
            best = extrapolated
            weight, bias = lower_gradient(job, lower, upper)
            gradient = job.runtime.total(torch.cat([weight, bias[None]]))
            if not step_size:
                gradient_rms = (float(gradient.square().mean()) + 1e-30) ** 0.5
                step_size = job.settings.learning_rate / gradient_rms
        else:
            momentum = 1.0
            step_size /= 2
        previous = current
        current = best - step_size * gradient
        next_momentum = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
        extrapolated = current + (momentum - 1) / next_momentum * (current - previous)
        momentum = next_momentum
        job.progress.step()
    return Layer(current[:-1].clone(), current[-1].clone())
