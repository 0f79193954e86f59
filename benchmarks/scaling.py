"""Training time and memory on ten times the frames, read from a mapped file. Linux only."""

import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import torch
from measuring import data_root

from dsn_speech.core.runtime import choose_runtime
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import grow
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.recipes import load_recipe

# A small stack, so that what grows with the frames is not hidden behind the products.
SMALL = {
    "model": {"blocks": 2, "width": 128, "epochs": 0.25},
    "augment.copies": 0,
    "labels.state_labels": "thirds",
}


def train(corpus: Path, times: int) -> tuple[float, float]:
    """Seconds, and the peak megabytes that are not mapped from a file."""
    runtime = choose_runtime("cpu")
    experiment = Experiment.set_up(load_recipe("librispeech", SMALL), corpus, runtime)
    data = experiment.training.data
    peak = [0]
    process = psutil.Process()
    rows = data.train.features.rows.numpy()

    def watch() -> None:
        while True:
            memory = process.memory_info()
            peak[0] = max(peak[0], memory.rss - memory.shared)
            time.sleep(0.05)

    with tempfile.TemporaryFile(dir=data.train.scratch) as file:
        for _ in range(times):
            rows.tofile(file)
        mapped = np.memmap(file, np.float32, "r+", shape=(times * len(rows), rows.shape[1]))
        frames = Frames.of(
            torch.from_numpy(mapped), data.train.lengths * times, data.train.targets.repeat(times)
        )
        threading.Thread(target=watch, daemon=True).start()
        start = time.perf_counter()
        grow(
            replace(data, train=replace(frames, scratch=data.train.scratch)),
            experiment.recipe.model,
            runtime=runtime,
        )
        return time.perf_counter() - start, peak[0] / 1e6


def main() -> None:
    corpus = data_root(__doc__).data / "librispeech-phones"
    costs = []
    for times in (1, 10):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            costs.append(fresh.submit(train, corpus, times).result())
        print(f"{times}x the frames: {costs[-1][0]:.1f} s, {costs[-1][1]:.0f} MB")
    print(f"time {costs[1][0] / costs[0][0]:.1f}x, memory {costs[1][1] / costs[0][1]:.2f}x")


if __name__ == "__main__":
    main()
