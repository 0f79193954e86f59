"""Useful operations a second in a training step and in the HH' pass, against a large matmul.

Needs only torch and numpy. With --device cuda it is the GPU benchmark.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from measuring import best_seconds

from dsn_speech.core.errors import DsnError
from dsn_speech.core.presets import preset
from dsn_speech.core.progress import QUIET
from dsn_speech.core.runtime import Runtime, choose_runtime
from dsn_speech.networks.block import FEATURES, View
from dsn_speech.training.frames import Frames
from dsn_speech.training.job import Job
from dsn_speech.training.minibatch import fit_minibatch
from dsn_speech.training.ridge import NormalEquations, spaced_rows
from dsn_speech.training.starts import random_layers

FRAMES = 200_000
VALUES = 39
PHONES = 40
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
        [partial(finished, work), partial(finished, lambda: square @ square)], 3
    )
    rate = operations / ours / 1e9
    peak = 2 * size**3 / limit / 1e9
    print(f"{name}, {runtime.precision}: {rate:.0f} of {peak:.0f} GFLOP/s = {rate / peak:.0%}")


def training_step(width: int, batch: int, runtime: Runtime) -> None:
    """An upper block's whole fit: shuffling, gathering, noise, five products and the update."""
    settings = preset("tuned", width=(width,), batch_size=batch, epochs=(200 * batch / FRAMES,))
    frames = Frames.of(
        torch.randn(FRAMES, VALUES), [1000] * (FRAMES // 1000), torch.randint(STATES, (FRAMES,))
    )
    frames = frames.working_copy(runtime.device)
    frames.estimates[0] = frames.new_table(PHONES, settings.stacking.lower_stride)
    frames.estimates[0].rows.normal_()
    views = tuple(
        View(source, offsets, torch.zeros(size), torch.ones(size))
        for source, offsets, size in (
            (FEATURES, settings.block.context, VALUES),
            (0, settings.stacking.lower_context, PHONES),
        )
    )
    job = Job(frames, views, STATES, settings, 0, 0, runtime, QUIET)
    steps, size = job.plan(settings.minibatch.epochs[0])
    inputs = job.n_inputs
    operations = steps * size * (4 * inputs * width + 6 * width * STATES)
    share_of_limit(
        f"training step, {width} units, batch {size}",
        partial(fit_minibatch, job, random_layers(job)),
        operations,
        runtime,
    )


def gram_pass(units: int, runtime: Runtime) -> None:
    rows = runtime.chunk_rows(512)
    hidden = spaced_rows(torch.empty(rows, device=runtime.device), units).uniform_()
    targets = torch.randint(STATES, (rows,), device=runtime.device)
    sums = NormalEquations(units, STATES, runtime.device)

    def work() -> None:
        for _ in range(8):
            sums.add(hidden, targets)

    share_of_limit(f"HH' pass, {units} units", work, 8 * rows * units**2, runtime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    try:
        runtime = choose_runtime(parser.parse_args().device)
    except DsnError as error:
        print(f"skipped: {error}")
        return
    wide = Runtime(runtime.device)
    sizes = [(512, 512), (640, 512), (1280, 1024)]
    if runtime.device.type == "cuda":
        sizes.append((4096, 8192))
    for each in dict.fromkeys([runtime, wide]):
        for width, batch in sizes:
            training_step(width, batch, each)
    for units in (1024, 2048):
        gram_pass(units, wide)


if __name__ == "__main__":
    main()
