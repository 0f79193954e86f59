"""Useful operations a second in a training step and in the HH' pass, against a large matmul.

Needs only torch and numpy. With --device cuda it is the GPU benchmark.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from measuring import best_seconds

from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.presets import preset
from dsn_speech.core.progress import QUIET
from dsn_speech.core.runtime import Runtime, choose_runtime
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.training.frames import Frames
from dsn_speech.training.job import Job
from dsn_speech.training.minibatch import fit_minibatch
from dsn_speech.training.normal_equations import (
    NormalEquations,
    RoundedNormalEquations,
    spaced_rows,
)
from dsn_speech.training.starts import random_layers, random_summary_blocks

FRAMES = 200_000
STEPS = 200
VALUES = 39
STATES = 120


def share_of_limit(
    name: str, work: Callable[[], object], operations: float, runtime: Runtime
) -> None:
    size = 8192 if runtime.device.type == "cuda" else 3072
    square = torch.randn(size, size, device=runtime.device).to(runtime.dtype)

    def finished(job: Callable[[], object]) -> None:
        job()
        if runtime.device.type == "cuda":
            torch.cuda.synchronize()

    ours, limit = best_seconds(
        [partial(finished, work), partial(finished, lambda: square @ square)], 2
    )
    rate = operations / ours / 1e9
    peak = 2 * size**3 / limit / 1e9
    print(f"{name}, {runtime.precision}: {rate:.0f} of {peak:.0f} GFLOP/s = {rate / peak:.0%}")


def training_step(name: str, settings: ModelSettings, runtime: Runtime) -> None:
    """A whole fit: shuffling, gathering, noise, the products and the update.

    Only the products of the forward and backward pass count as useful.
    """
    count = STEPS * settings.minibatch.batch_size
    settings = settings.changed(epochs=(count / FRAMES,))
    frames = Frames.of(
        torch.randn(FRAMES, VALUES), [1000] * (FRAMES // 1000), torch.randint(STATES, (FRAMES,))
    )
    views = (View(FEATURES, settings.feature_offsets, torch.zeros(VALUES), torch.ones(VALUES)),)
    job = Job(frames.working_copy(runtime.device), views, STATES, settings, 0, 0, runtime, QUIET)
    if settings.in_one_pass:
        blocks = random_summary_blocks(job, states=3)
    else:
        blocks = [Block(views, settings.block.hidden, tuple(random_layers(job)))]
    steps, size = job.plan(settings.minibatch.epochs[0])
    operations = steps * job.rows_for(size) * sum(map(operations_a_row, blocks))
    share_of_limit(f"step of {name}", partial(fit_minibatch, job, blocks), operations, runtime)


def operations_a_row(block: Block) -> int:
    """Each weight takes three products, or two if nothing is passed back through it."""
    weights = sum(layer.weight.numel() for layer in block.weights)
    passing_nothing = block.weights[0].weight.numel()
    for layer in block.summariser.layers[1:] if block.summariser else ():
        passing_nothing += layer.n_inputs * len(layer.hidden.bias)
    return 2 * (3 * weights - passing_nothing)


def gram_pass(units: int, runtime: Runtime, *, rounded: bool) -> None:
    rows = runtime.chunk_rows(512)
    hidden = spaced_rows(torch.empty(rows, device=runtime.device), units).uniform_()
    targets = torch.randint(STATES, (rows,), device=runtime.device)
    shape = units, STATES, runtime.device
    sums = RoundedNormalEquations(*shape, (0.0, 1.0)) if rounded else NormalEquations(*shape)

    def work() -> None:
        for _ in range(8):
            sums.add(hidden.clone() if rounded else hidden, targets)

    name = f"HH' pass, {units} units{', rounded' if rounded else ''}"
    share_of_limit(name, work, 8 * rows * units**2, runtime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    try:
        runtime = choose_runtime(parser.parse_args().device)
    except DsnError as error:
        print(f"skipped: {error}")
        return
    wide = Runtime(runtime.device)
    models = {
        "tuned": preset("tuned"),
        "tuned, 4 layers of 448": preset("tuned", layers=(4,), width=(448,), summary=128),
        "paper, 2048 units": preset("paper", width=(2048,)),
    }
    if runtime.device.type == "cuda":
        large = preset("tuned", width=(2048,), summary=256, batch_size=49152)
        models["tuned, 2048 units"] = large
    for each in dict.fromkeys([runtime, wide]):
        for name, settings in models.items():
            training_step(name, settings, each)
    for rounded in (False, True):
        gram_pass(2048, wide, rounded=rounded)


if __name__ == "__main__":
    main()
