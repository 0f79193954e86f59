"""A linear probe for phones: softmax regression on a recipe's own features and state targets.

It gets our trainer and our decoder, and the context and regularisation that do best on dev.
"""

from itertools import product
from typing import Any

import torch

from dsn_speech.core.presets import preset
from dsn_speech.model.model import Model
from dsn_speech.networks.block import Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.layer import Layer
from dsn_speech.training.job import Job
from dsn_speech.training.minibatch import fit_minibatch
from dsn_speech.workflows.experiment import Experiment

CONTEXTS = ((0,), (-4, 0, 4), (-8, -4, 0, 4, 8))
NOISES = (0.3, 1.0)


def fitted(experiment: Experiment, features: View, context: tuple[int, ...], noise: float) -> Stack:
    data = experiment.training.data
    own = experiment.recipe.model.minibatch
    settings = preset(
        "mlp",
        update="shampoo",
        learning_rate=0.002,
        batch_size=1024,
        epochs=(own.epochs[0] / 2,),
        weight_decay=own.weight_decay,
        input_noise=noise,
    )
    views = (View(features.source, context, features.mean, features.scale),)
    outputs = data.n_labels * data.states
    job = Job(data.train, views, outputs, settings, 0, 0, experiment.runtime, experiment.progress)
    readout = Layer(torch.zeros(job.n_inputs, outputs), torch.zeros(outputs))
    return Stack(tuple(fit_minibatch(job, [Block(views, "relu", (readout,), states=data.states)])))


def best_probe(experiment: Experiment, ours: Model[Any]) -> Model[Any]:
    """Its features are standardised as in `ours`."""
    training = experiment.training
    features = ours.network.blocks[0].views[0]
    probes = (
        training.finish(fitted(experiment, features, *choice), "probe")
        for choice in product(CONTEXTS, NOISES)
    )
    return min(
        probes, key=lambda probe: training.score(probe, "dev").summary().phone_error_rate or 0
    )
