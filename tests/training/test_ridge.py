import numpy as np
import pytest
import torch
from numerical import blobs, plain_job

from dsn_speech.core.presets import preset
from dsn_speech.core.runtime import CPU
from dsn_speech.networks.layer import Layer
from dsn_speech.training.frames import Frames
from dsn_speech.training.normal_equations import NormalEquations, RoundedNormalEquations
from dsn_speech.training.ridge import fit_full_batch, lower_gradient, solve_upper
from dsn_speech.training.starts import random_layers

# Each map written again in the plainest way, for autograd.
MAPS = {
    "sigmoid": torch.sigmoid,
    "relu": torch.relu,
    "tensor": lambda z: torch.stack(
        [torch.kron(row[:4].sigmoid(), row[4:].sigmoid()) for row in z]
    ),
    "fourier": lambda z: (2 / 7) ** 0.5 * z.cos(),
}


@pytest.mark.parametrize(("frames", "chunk"), [(40, 40), (700, 64)])
def test_upper_weights_match_least_squares(frames, chunk):
    rng = np.random.default_rng(0)
    hidden, targets = rng.random((frames, 300)), rng.integers(4, size=frames)
    design = np.vstack([np.c_[hidden, np.ones(frames)], 0.3**0.5 * np.eye(301)])
    response = np.vstack([np.eye(4)[targets], np.zeros((301, 4))])
    expected, residuals, *_ = np.linalg.lstsq(design, response, rcond=None)

    sums = NormalEquations(300, 4, CPU.device)
    for start in range(0, frames, chunk):
        sums.add(*(torch.tensor(a[start : start + chunk]) for a in (hidden, targets)))
    upper, error = sums.solve(0.3, CPU)

    np.testing.assert_allclose(upper, expected, atol=1e-9)
    assert error == pytest.approx(residuals.sum())


@pytest.mark.parametrize("integers", [True, False])
@pytest.mark.parametrize("bounds", [(0.0, 1.0), (-0.3, 0.3)])
def test_rounded_units_give_the_least_squares_of_the_rounded_values(bounds, integers, monkeypatch):
    if not integers:
        monkeypatch.setattr("dsn_speech.core.products.integers_are_fast", lambda: False)
    rng = np.random.default_rng(0)
    levels, targets = rng.integers(256, size=(9000, 530)), rng.integers(4, size=9000)
    step = (bounds[1] - bounds[0]) / 255
    rounded = bounds[0] + step * levels
    hidden = np.clip(rounded + step * rng.uniform(-0.45, 0.45, levels.shape), *bounds)
    design = np.vstack([np.c_[rounded, np.ones(9000)], 0.3**0.5 * np.eye(531)])
    response = np.vstack([np.eye(4)[targets], np.zeros((531, 4))])
    expected, residuals, *_ = np.linalg.lstsq(design, response, rcond=None)

    sums = RoundedNormalEquations(530, 4, CPU.device, bounds)
    for start in range(0, 9000, 2500):
        sums.add(*(torch.tensor(a[start : start + 2500]) for a in (hidden, targets)))
    upper, error = sums.solve(0.3, CPU)

    np.testing.assert_allclose(upper, expected, atol=1e-8)
    assert error == pytest.approx(residuals.sum())


@pytest.mark.parametrize("hidden", MAPS)
def test_lower_gradient_matches_autograd_through_the_solve(hidden):
    frames = blobs(90)
    job = plain_job(
        frames, preset("paper", hidden=hidden, width=(7,), ridge=0.2, round_units=False)
    )
    lower = random_layers(job)[0].to(job.runtime)
    weight, bias = (tensor.clone().requires_grad_() for tensor in lower)
    h = MAPS[hidden](frames.features.rows.double() @ weight + bias)
    h, t = torch.cat([h, torch.ones(90, 1)], dim=1), torch.eye(3).double()[frames.targets]
    u = torch.linalg.solve(h.T @ h + 0.2 * torch.eye(h.shape[1]).double(), h.T @ t)
    ((h @ u - t).square().sum() + 0.2 * u.square().sum()).backward()

    actual = lower_gradient(job, lower, solve_upper(job, lower)[0])

    torch.testing.assert_close(actual, Layer(weight.grad, bias.grad))


@pytest.mark.parametrize(("optimiser", "rate"), [("adam", 0.1), ("fista", 0.1), ("fista", 10.0)])
def test_descent_lowers_the_error_even_from_too_long_a_step(optimiser, rate):
    job = plain_job(
        blobs(), preset("paper", width=(8,), optimiser=optimiser, learning_rate=rate, iterations=30)
    )
    start = random_layers(job)[0].to(job.runtime)
    assert solve_upper(job, fit_full_batch(job, start))[1] < 0.8 * solve_upper(job, start)[1]


def test_unlabelled_frames_play_no_part():
    frames, settings = blobs(100), preset("paper", width=(5,))
    masked = Frames.of(
        frames.features.rows, targets=frames.targets.where(torch.arange(100) < 60, -1)
    )
    cut = Frames.of(frames.features.rows[:60], targets=frames.targets[:60])
    jobs = [plain_job(own, settings) for own in (masked, cut)]
    lower = random_layers(jobs[0])[0].to(jobs[0].runtime)
    torch.testing.assert_close(*(solve_upper(job, lower) for job in jobs))
