"""Fitting blocks by the method that their settings name."""

from dataclasses import replace

from dsn_speech.core.errors import diverged
from dsn_speech.core.runtime import CPU
from dsn_speech.networks.block import Block
from dsn_speech.training.job import Job
from dsn_speech.training.minibatch import fit_head, fit_minibatch
from dsn_speech.training.rbm import pretrain
from dsn_speech.training.ridge import fit_full_batch, solve_upper
from dsn_speech.training.starts import inherit, random_layers, random_summary_blocks


def fit_together(job: Job, states: int) -> list[Block]:
    """Train every block of a stack that passes up summaries, in one pass."""
    blocks = fit_minibatch(job, random_summary_blocks(job, states))
    return _finite([block.to(CPU) for block in blocks])


def fit_next(job: Job, below: Block | None, states: int) -> list[Block]:
    """Train one block, starting from the weights of the one `below`, which stays as it is."""
    settings = job.settings
    layers = random_layers(job)
    if below and settings.block.hidden != "fourier":
        inherit(layers, below.layers, settings.block.readout)
    elif settings.initial.start == "rbm" and not job.snapshots.start:
        layers[:-1] = pretrain(job, layers[:-1])
    block = Block(
        job.views,
        settings.block.hidden,
        tuple(layers),
        states=states,
        passes=settings.stacking.passes,
        stride=settings.stacking.lower_stride,
    )
    if settings.fit == "minibatch":
        (block,) = _finite(fit_minibatch(job, [block]))
    if settings.block.readout == "ridge":
        job = job.wide()
        lower = block.layers[0].to(job.runtime)
        if settings.fit == "full-batch":
            lower = fit_full_batch(job, lower)
        upper, _ = solve_upper(job, lower)
        block = replace(block, layers=(lower, upper), head=fit_head(job, lower, upper))
    return _finite([block.to(CPU)])


def _finite(blocks: list[Block]) -> list[Block]:
    weights = (tensor for block in blocks for layer in block.weights for tensor in layer)
    if not all(tensor.isfinite().all() for tensor in weights):
        raise diverged()
    return blocks
