"""Minibatch training of one block, or of several at once. Every family of models runs on it."""

from collections.abc import Sequence
from functools import partial
from itertools import islice, pairwise

import torch
from torch import Tensor

from dsn_speech.core.model_settings import MinibatchSettings
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.hidden import HIDDEN_MAPS
from dsn_speech.networks.layer import Layer
from dsn_speech.training.backprop import Backprop, paired
from dsn_speech.training.job import Batch, Job
from dsn_speech.training.lanes import ONE_LANE, Lanes, lanes_for
from dsn_speech.training.noise import NoisePool
from dsn_speech.training.parameters import Parameters, triangle
from dsn_speech.training.shampoo import Matrix

_HEAD_STEPS = 400
_HEAD_BATCH = 256
_HEAD_RATE = 0.05
_HEAD_GAIN = 10.0


def fit_minibatch(job: Job, blocks: Sequence[Block]) -> list[Block]:
    """The blocks after descent on shuffled, noisy batches, each on its own loss."""
    settings = job.settings
    descent = settings.minibatch
    steps, size = job.plan(descent.epochs_at(job.level))
    rows = job.rows_for(size)
    batches = job.stretches if settings.in_one_pass else job.batches
    peak_rate = settings.learning_rate * descent.upper_rate**job.level
    # AdamW's update is one operation, which a second lane could not share.
    can_share = descent.update == "shampoo" and rows > 1
    work = rows * sum(block.n_parameters for block in blocks)
    with lanes_for(work if can_share else 0, job.runtime) as lanes:
        parameters = block_parameters(job, blocks, lanes)
        job.snapshots.restore(parameters)
        cuts = [rows * number // lanes.count for number in range(lanes.count + 1)]
        shares = [
            _Share(job, blocks, parameters, lane, slice(start, stop))
            for lane, (start, stop) in enumerate(pairwise(cuts))
        ]
        for batch in batches("training", steps, size, done=parameters.steps):
            lanes.run([partial(share.gradient, batch) for share in shares])
            parameters.step(peak_rate * triangle(parameters.steps, steps), descent.weight_decay)
            job.snapshots.take_if_due(parameters)
    trained = iter(paired(parameters.result()))
    return [block.with_weights(list(islice(trained, len(block.weights)))) for block in blocks]


class _Share:
    """The `rows` of every batch that one lane works on, with its own noise and buffers.

    The noise goes on from where the `parameters`' steps so far would have left it.
    """

    def __init__(
        self, job: Job, blocks: Sequence[Block], parameters: Parameters, lane: int, rows: slice
    ):
        descent = job.settings.minibatch
        runtime = job.runtime
        count = rows.stop - rows.start
        softmax = job.settings.block.readout == "softmax"
        self._rows = rows
        self._net = Backprop(blocks, parameters, count, softmax=softmax, lane=lane)
        self._deviations = _noise_deviations(job.views, descent).to(runtime.device, runtime.dtype)

        def pool(purpose: str, width: int, kind: str, draws_a_step: int) -> NoisePool:
            generator = job.generator(f"{purpose} {lane}" if lane else purpose)
            own = NoisePool(count * width, generator, runtime, kind)
            own.skip(parameters.steps * draws_a_step)
            return own

        self._noise = None
        if descent.input_noise or descent.lower_noise:
            self._noise = pool("noise", job.n_inputs, "normal", draws_a_step=1)
        self._dropout = None
        if descent.dropout:
            widest = max(len(layer.weight) for block in blocks for layer in block.weights[1:])
            hidden_layers = sum(block.n_hidden_layers for block in blocks)
            self._dropout = pool("dropout", widest, "uniform", draws_a_step=hidden_layers)
            self._dropout.values.ge_(descent.dropout).div_(1 - descent.dropout)

    def gradient(self, batch: Batch) -> None:
        own = batch.part(self._rows)
        if self._noise:
            own.x.addcmul_(self._noise.like(own.x), self._deviations)
        self._net.gradient(own, self._dropout)


def block_parameters(job: Job, blocks: Sequence[Block], lanes: Lanes = ONE_LANE) -> Parameters:
    descent = job.settings.minibatch
    tensors: list[Tensor] = []
    matrices = []
    for block in blocks:
        for layer in block.weights:
            inputs, outputs = layer.weight.shape
            rate = descent.readout_rate if layer is block.layers[-1] else 1.0
            tensors += layer
            matrices.append(Matrix(inputs + 1, outputs, rate))
    for_shampoo = matrices if descent.update == "shampoo" else ()
    return Parameters(tensors, job.runtime, for_shampoo, descent.sync_every, lanes)


def _noise_deviations(views: Sequence[View], descent: MinibatchSettings) -> Tensor:
    """One for each column of X."""
    deviations: list[float] = []
    for view in views:
        deviation = descent.input_noise if view.source == FEATURES else descent.lower_noise
        deviations += [deviation] * view.width
    return torch.tensor(deviations, dtype=torch.float32)


def fit_head(job: Job, lower: Layer, upper: Layer) -> Layer:
    """A softmax on a finished ridge block's linear outputs, which are not probabilities."""
    hidden = job.settings.block.hidden
    size = min(_HEAD_BATCH, job.own_frames)
    start = Layer(_HEAD_GAIN * torch.eye(job.n_outputs), torch.zeros(job.n_outputs))
    parameters = Parameters(start, job.runtime, sync_every=job.settings.minibatch.sync_every)
    net = Backprop([Block((), hidden, (start,))], parameters, size)
    for batch in job.batches("softmax", _HEAD_STEPS, size):
        net.gradient(Batch(upper(HIDDEN_MAPS[hidden].forward(lower(batch.x))), batch.targets))
        parameters.step(_HEAD_RATE * triangle(parameters.steps, _HEAD_STEPS))
    return Layer(*parameters.result())
