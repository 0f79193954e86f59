"""Measuring the most memory that a piece of work holds."""

import threading
from typing import Self

import psutil
import torch

_SECONDS_BETWEEN_LOOKS = 0.1


class PeakMemory:
    """After its block, `megabytes` is the most that the process (on a GPU, torch) held."""

    def __init__(self, device: torch.device):
        self.megabytes = 0.0
        self._device = device
        self._done = threading.Event()

    def __enter__(self) -> Self:
        if self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self._device)
        else:
            threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        if self._device.type == "cuda":
            self.megabytes = torch.cuda.max_memory_allocated(self._device) / 1e6

    def _watch(self) -> None:
        process = psutil.Process()
        while True:
            self.megabytes = max(self.megabytes, process.memory_info().rss / 1e6)
            if self._done.wait(_SECONDS_BETWEEN_LOOKS):
                return
