"""What the benchmarks share: arguments and timing."""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


def data_root(description: str | None, **options: str) -> argparse.Namespace:
    """The folder that holds the corpora, and any options with their defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="the folder that holds librispeech-phones and the other corpora"
    )
    for name, default in options.items():
        parser.add_argument(f"--{name}", default=default)
    return parser.parse_args()


def best_seconds(jobs: Sequence[Callable[[], object]], rounds: int = 5) -> list[float]:
    """Each job's fastest time. They take turns, so that a busy machine slows them alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [min(own) for own in times]


def seconds_and_megabytes(
    words: Sequence[object], environment: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """Of a whole process, with its peak resident memory."""
    # A child's peak starts from its parent's size, so a small process stands between the two.
    measurer = [sys.executable, __file__, *map(str, words)]
    seconds, peak = subprocess.check_output(measurer, env=environment).split()
    return float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def command(*words: object) -> Callable[[], object]:
    return lambda: subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    began = time.perf_counter()
    command(*sys.argv[1:])()
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
