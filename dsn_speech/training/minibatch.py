"""Minibatch training of one block, with its backward pass written out.

A block needs no gradient for its input, so a DSN block's step is five matrix products. The DBN
and the MLP run on the same code, with more layers.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import Layer
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.inputs import FEATURES
from dsn_speech.training.job import Job, NoisePool
from dsn_speech.training.parameters import Parameters, triangle

_HEAD_STEPS, _HEAD_BATCH, _HEAD_RATE, _HEAD_GAIN = 400, 256, 0.05, 10.0
# Confident softmaxes underflow, and on Intel CPUs products with denormals are very slow. So such
# posteriors are made zero. torch's own switch would reach one thread only, and is the caller's.
_NEGLIGIBLE = 1e-12


class Backprop:
    """Gradients of the summed cross-entropy, or of half the squared error, in reused buffers."""

    def __init__(
        self,
        layers: Sequence[Layer],
        hidden: str,
        batch: int,
        runtime: Runtime,
        *,
        softmax: bool = True,
    ):
        self.parameters = Parameters([tensor for layer in layers for tensor in layer], runtime)
        self._layers, self._grads = _paired(self.parameters.values), _paired(self.parameters.grads)
        self._map, self._softmax = HIDDEN_MAPS[hidden], softmax
        like = self.parameters.values[0]
        self._pre = [like.new_empty(batch, len(layer.bias)) for layer in layers]
        self._back = [like.new_empty(batch, len(layer.weight)) for layer in layers[1:]]
        self._minus_one = like.new_full((batch, 1), -1)

    def gradient(self, rows: Tensor, targets: Tensor, dropout: NoisePool | None = None) -> None:
        inputs, masks = [rows], []
        for layer, pre in zip(self._layers[:-1], self._pre, strict=False):
            hidden = self._map.forward(layer(inputs[-1], out=pre))
            if dropout:
                masks.append(dropout.like(hidden))
                hidden = hidden * masks[-1]
            inputs.append(hidden)
        error = self._layers[-1](inputs[-1], out=self._pre[-1])
        if self._softmax:
            error = torch.threshold_(error.softmax(dim=1), _NEGLIGIBLE, 0)
        error.scatter_add_(1, targets[:, None], self._minus_one)
        for i in reversed(range(len(self._layers))):
            torch.mm(inputs[i].T, error, out=self._grads[i].weight)
            torch.sum(error, dim=0, out=self._grads[i].bias)
            if i:
                back = torch.mm(error, self._layers[i].weight.T, out=self._back[i - 1])
                if dropout:
                    back.mul_(masks[i - 1])
                error = self._map.backward(back, self._pre[i - 1])

    def result(self) -> list[Layer]:
        return _paired(self.parameters.result())


def _paired(tensors: Sequence[Tensor]) -> list[Layer]:
    return [Layer(*pair) for pair in zip(tensors[::2], tensors[1::2], strict=True)]


def fit_minibatch(job: Job, layers: Sequence[Layer]) -> list[Layer]:
    settings, runtime = job.settings, job.runtime
    steps, size = job.plan(settings.epochs_at(job.level))
    net = Backprop(layers, settings.hidden, size, runtime, softmax=settings.readout == "softmax")
    levels = torch.cat(
        [
            torch.full(
                (v.width,), settings.input_noise if v.source == FEATURES else settings.lower_noise
            )
            for v in job.views
        ]
    ).to(runtime.device, runtime.dtype)
    noise = dropout = None
    if settings.input_noise or settings.lower_noise:
        noise = NoisePool(size * len(levels), job.generator("noise"), runtime, "normal")
    if settings.dropout:
        widest = max(len(layer.weight) for layer in layers[1:])
        dropout = NoisePool(size * widest, job.generator("dropout"), runtime, "uniform")
        dropout.values.ge_(settings.dropout).div_(1 - settings.dropout)
    for step, (rows, targets) in enumerate(job.batches("training", steps, size)):
        if noise:
            rows.addcmul_(noise.like(rows), levels)
        net.gradient(rows, targets, dropout)
        net.parameters.step(settings.learning_rate * triangle(step, steps), settings.weight_decay)
    return net.result()


def fit_head(job: Job, lower: Layer, upper: Layer) -> Layer:
    """A softmax on a finished ridge block's linear outputs, which are not probabilities."""
    hidden, size = HIDDEN_MAPS[job.settings.hidden], min(_HEAD_BATCH, job.own_frames)
    start = Layer(_HEAD_GAIN * torch.eye(job.n_outputs), torch.zeros(job.n_outputs))
    net = Backprop([start], job.settings.hidden, size, job.runtime)
    for step, (rows, targets) in enumerate(job.batches("softmax", _HEAD_STEPS, size)):
        net.gradient(upper(hidden.forward(lower(rows))), targets)
        net.parameters.step(_HEAD_RATE * triangle(step, _HEAD_STEPS))
    return net.result()[0]
