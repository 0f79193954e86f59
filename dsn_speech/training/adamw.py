"""AdamW on one flat tensor.

Making any torch optimiser imports torch's compiler, which takes over a second. The function that
`torch.optim.AdamW` calls does not, so it is tried first. It is not public, and so the class takes
over if it is missing or has changed.
"""

import torch
from torch import Tensor
from torch.nn.functional import hardshrink

_BETAS = (0.9, 0.99)
_EPSILON = 1e-6
# A dead unit's moments decay into denormals, which are slow. So many steps cannot take them there.
_NEGLIGIBLE = 1e-30
_STEPS_BETWEEN_FLUSHES = 100


class AdamW:
    """Updates `weights` in place, from what `gradient` holds at each step."""

    def __init__(self, weights: Tensor, gradient: Tensor):
        self._weights = weights
        self._given_gradient = gradient
        self._gradient = gradient.to(weights)  # The same tensor, unless its type is narrower.
        self._mean = torch.zeros_like(weights)
        self._square = torch.zeros_like(weights)
        self._steps_on_device = torch.zeros((), device=weights.device)
        self._optimiser: torch.optim.AdamW | None = None

    @property
    def state(self) -> list[Tensor]:
        return [self._mean, self._square, self._steps_on_device]

    def step(self, number: int, rate: float, weight_decay: float) -> None:
        self._gradient.copy_(self._given_gradient)
        if self._optimiser is None:
            try:
                self._functional_step(rate, weight_decay)
            except (ImportError, TypeError):
                self._optimiser = self._public_optimiser()
        if self._optimiser is not None:
            self._optimiser.param_groups[0].update(lr=rate, weight_decay=weight_decay)
            self._optimiser.step()
        if (number + 1) % _STEPS_BETWEEN_FLUSHES == 0:
            for moment in (self._mean, self._square):
                moment.copy_(hardshrink(moment, _NEGLIGIBLE))

    def _functional_step(self, rate: float, weight_decay: float) -> None:
        from torch.optim.adamw import adamw

        adamw(
            params=[self._weights],
            grads=[self._gradient],
            exp_avgs=[self._mean],
            exp_avg_sqs=[self._square],
            max_exp_avg_sqs=[],
            state_steps=[self._steps_on_device],
            fused=True,
            amsgrad=False,
            beta1=_BETAS[0],
            beta2=_BETAS[1],
            lr=rate,
            weight_decay=weight_decay,
            eps=_EPSILON,
            maximize=False,
        )

    def _public_optimiser(self) -> torch.optim.AdamW:
        self._weights.grad = self._gradient
        optimiser = torch.optim.AdamW([self._weights], betas=_BETAS, eps=_EPSILON, fused=True)
        optimiser.state[self._weights] = {
            "step": self._steps_on_device,
            "exp_avg": self._mean,
            "exp_avg_sq": self._square,
        }
        return optimiser
