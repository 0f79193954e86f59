import numpy as np
import pytest
import torch
from scipy.linalg import fractional_matrix_power

from dsn_speech.core.errors import DsnError
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.training.parameters import Parameters
from dsn_speech.training.shampoo import Matrix


def layer(inputs, outputs, runtime=CPU, rate=1.0):
    tensors = [torch.ones(inputs, outputs), torch.ones(outputs)]
    return Parameters(tensors, runtime, [Matrix(inputs + 1, outputs, rate)])


def give(parameters, gradient):
    parameters.grads[0].copy_(gradient[:-1])
    parameters.grads[1].copy_(gradient[-1])


def test_the_first_step_is_the_gradient_times_its_inverse_root():
    gradient = np.random.default_rng(0).normal(size=(5, 7)) * np.arange(1, 6)[:, None]
    covariance = gradient @ gradient.T
    damped = covariance + 0.03 * np.trace(covariance) / 5 * np.eye(5)
    direction = fractional_matrix_power(damped, -0.75) @ gradient
    expected = (1 - 0.1 * 0.3) - 0.1 * 0.5 * 0.2 * direction / np.sqrt(np.mean(direction**2))

    parameters = layer(4, 7, Runtime(CPU.device, torch.float64), rate=0.5)
    give(parameters, torch.from_numpy(gradient))
    parameters.step(0.1, weight_decay=0.3)

    np.testing.assert_allclose(np.vstack(parameters.result()), expected, rtol=1e-9)


@pytest.mark.parametrize("inputs", [8, 600])
def test_it_fits_alike_inputs_sooner_than_adamw(inputs):
    generator = torch.Generator().manual_seed(0)
    x = 0.3 * torch.randn(2000, inputs, generator=generator)
    x = torch.hstack([x + torch.randn(2000, 1, generator=generator), torch.ones(2000, 1)])
    y = x @ (1 + 0.1 * torch.randn(inputs + 1, 32, generator=generator))

    def error_after(parameters):
        for step in range(60):
            error = x @ torch.vstack(parameters.values) - y
            give(parameters, x.T @ error)
            parameters.step(0.05 * (1 - step / 60))
        return error.square().mean()

    by_adamw = Parameters([torch.ones(inputs, 32), torch.ones(32)], CPU)
    assert error_after(layer(inputs, 32)) < 0.7 * error_after(by_adamw)


def test_no_gradient_moves_nothing():
    parameters = layer(3, 2)
    for _ in range(10):
        parameters.step(0.1)
    assert all((tensor == 1).all() for tensor in parameters.result())


def test_a_gradient_that_is_not_finite_is_a_clear_error():
    parameters = layer(3, 2)
    give(parameters, torch.full((4, 2), torch.nan))
    with pytest.raises(DsnError, match="diverged"):
        parameters.step(0.1)
