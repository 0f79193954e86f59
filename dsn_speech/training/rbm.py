"""Restricted Boltzmann machines by one-step contrastive divergence, to start hidden layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dsn_speech.networks.layer import Layer
from dsn_speech.training.job import Job
from dsn_speech.training.noise import NoisePool
from dsn_speech.training.parameters import Parameters, triangle

_WEIGHT_DECAY = 0.01
# Part of a seed: under another name, stored recipes would train other models.
_SAMPLING_STREAM = "dice"


@dataclass(frozen=True)
class Rbm:
    """Binary hidden units over binary visible ones, or Gaussian ones of unit variance."""

    weight: Tensor
    hidden_bias: Tensor
    visible_bias: Tensor
    gaussian: bool

    def hidden(self, visible: Tensor) -> Tensor:
        return torch.addmm(self.hidden_bias, visible, self.weight).sigmoid_()

    def visible(self, hidden: Tensor) -> Tensor:
        mean = torch.addmm(self.visible_bias, hidden, self.weight.T)
        return mean if self.gaussian else mean.sigmoid_()

    def gradient(
        self, data: Tensor, data_hidden: Tensor, fantasy: Tensor, out: Sequence[Tensor]
    ) -> None:
        """Write the gradient of -sum(log p(data)), given `fantasy`, the model's samples."""
        fantasy_hidden = self.hidden(fantasy)
        torch.mm(fantasy.T, fantasy_hidden, out=out[0]).addmm_(data.T, data_hidden, alpha=-1)
        torch.sum(fantasy_hidden.sub_(data_hidden), dim=0, out=out[1])
        torch.sum(fantasy - data, dim=0, out=out[2])


def pretrain(job: Job, layers: Sequence[Layer]) -> list[Layer]:
    """Train an RBM for each layer in turn, from the bottom, on the means of the one below."""
    steps, size = job.plan(job.settings.initial.rbm_epochs)
    trained: list[Layer] = []
    for number, layer in enumerate(layers, start=1):
        below = [done.to(job.runtime) for done in trained]
        tensors = [*layer, torch.zeros(len(layer.weight))]
        parameters = Parameters(tensors, job.runtime, sync_every=job.settings.minibatch.sync_every)
        weight, hidden_bias, visible_bias = parameters.values
        rbm = Rbm(weight, hidden_bias, visible_bias, gaussian=not below)
        generator = job.generator(f"{_SAMPLING_STREAM} {number}")
        thresholds = NoisePool(size * len(layer.bias), generator, job.runtime, "uniform")
        for step, batch in enumerate(job.batches(f"RBM {number}", steps, size)):
            rows = batch.x
            for done in below:
                rows = done(rows).sigmoid_()
            hidden = rbm.hidden(rows)
            sample = torch.gt(hidden, thresholds.like(hidden), out=torch.empty_like(hidden))
            rbm.gradient(rows, hidden, rbm.visible(sample), parameters.grads)
            parameters.step(job.settings.initial.rbm_rate * triangle(step, steps), _WEIGHT_DECAY)
        trained.append(Layer(*parameters.result()[:2]))
    return trained
