"""Minibatch training of one block, with its backward pass written out.

A block needs no gradient for its input, so a DSN block's step is five matrix products. The DBN
and the MLP run on the same code, with more layers.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from dsn_speech.core.model_settings import MinibatchSettings
from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.dsn import FEATURES, Layer, View
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.training.job import Job, NoisePool
from dsn_speech.training.parameters import Parameters, triangle

_HEAD_STEPS = 400
_HEAD_BATCH = 256
_HEAD_RATE = 0.05
_HEAD_GAIN = 10.0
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
        self._layers = _paired(self.parameters.values)
        self._grads = _paired(self.parameters.grads)
        self._map = HIDDEN_MAPS[hidden]
        self._softmax = softmax
        like = self.parameters.values[0]
        self._pre = [like.new_empty(batch, len(layer.bias)) for layer in layers]
        self._back = [like.new_empty(batch, len(layer.weight)) for layer in layers[1:]]
        self._minus_one = like.new_full((batch, 1), -1)

    def gradient(self, rows: Tensor, targets: Tensor, dropout: NoisePool | None = None) -> None:
        """Write to `parameters.grads`, for (batch, inputs) `rows` and (batch,) `targets`."""
        inputs = [rows]
        masks = []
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
    """The layers after AdamW on shuffled, noisy batches."""
    block = job.settings.block
    descent = job.settings.minibatch
    runtime = job.runtime
    steps, size = job.plan(descent.epochs_at(job.level))
    net = Backprop(layers, block.hidden, size, runtime, softmax=block.readout == "softmax")
    deviations = _noise_deviations(job.views, descent).to(runtime.device, runtime.dtype)
    noise = None
    if descent.input_noise or descent.lower_noise:
        noise = NoisePool(size * job.n_inputs, job.generator("noise"), runtime, "normal")
    dropout = None
    if descent.dropout:
        widest = max(len(layer.weight) for layer in layers[1:])
        dropout = NoisePool(size * widest, job.generator("dropout"), runtime, "uniform")
        dropout.values.ge_(descent.dropout).div_(1 - descent.dropout)
    for step, (rows, targets) in enumerate(job.batches("training", steps, size)):
        if noise:
            rows.addcmul_(noise.like(rows), deviations)
        net.gradient(rows, targets, dropout)
        rate = job.settings.learning_rate * triangle(step, steps)
        net.parameters.step(rate, descent.weight_decay)
    return net.result()


def _noise_deviations(views: Sequence[View], descent: MinibatchSettings) -> Tensor:
    """One for each column of X."""
    deviations: list[float] = []
    for view in views:
        deviation = descent.input_noise if view.source == FEATURES else descent.lower_noise
        deviations += [deviation] * view.width
    return torch.tensor(deviations, dtype=torch.float32)


def fit_head(job: Job, lower: Layer, upper: Layer) -> Layer:
    """A softmax on a finished ridge block's linear outputs, which are not probabilities."""
    hidden = HIDDEN_MAPS[job.settings.block.hidden]
    size = min(_HEAD_BATCH, job.own_frames)
    start = Layer(_HEAD_GAIN * torch.eye(job.n_outputs), torch.zeros(job.n_outputs))
    net = Backprop([start], job.settings.block.hidden, size, job.runtime)
    for step, (rows, targets) in enumerate(job.batches("softmax", _HEAD_STEPS, size)):
        net.gradient(upper(hidden.forward(lower(rows))), targets)
        net.parameters.step(_HEAD_RATE * triangle(step, _HEAD_STEPS))
    return net.result()[0]
