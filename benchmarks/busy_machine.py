"""Training time beside one busy process, over that on an idle machine."""

import subprocess
import sys
import time

import torch

from dsn_speech.core.presets import preset
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData, grow

FRAMES = 620_000


def seconds_of_training() -> float:
    rows, targets = torch.randn(FRAMES, 39), torch.randint(120, (FRAMES,))
    data = TrainingData(Frames.of(rows, [1000] * (FRAMES // 1000), targets), None, 40, 3)
    start = time.perf_counter()
    grow(data, preset("tuned", epochs=(1.0,)), runtime=choose_runtime("cpu"))
    return time.perf_counter() - start


def main() -> None:
    idle = seconds_of_training()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            busy = seconds_of_training()
        finally:
            other.kill()
    threads = torch.get_num_threads()
    print(f"{threads} threads: idle {idle:.1f} s, beside it {busy:.1f} s = {busy / idle:.2f}x")


if __name__ == "__main__":
    main()
