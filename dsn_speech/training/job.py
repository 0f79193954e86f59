"""What every fitting routine needs to know about the block that it is fitting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.progress import Progress
from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.dsn import View
from dsn_speech.training.frames import Frames
from dsn_speech.training.inputs import InputReader

# On a small set, batches shrink until a fit has this many steps.
_FEWEST_STEPS = 200
_SMALLEST_BATCH = 32


@dataclass(frozen=True)
class Job:
    """`level` counts from 0 at the first block that this recipe trains."""

    frames: Frames
    views: tuple[View, ...]
    n_outputs: int
    settings: ModelSettings
    level: int
    seed: int
    runtime: Runtime
    progress: Progress

    @cached_property
    def own_frames(self) -> int:
        return self.frames.labelled()

    @cached_property
    def all_frames(self) -> int:
        return self.runtime.count(self.own_frames)

    @property
    def n_inputs(self) -> int:
        return sum(view.width for view in self.views)

    def generator(self, purpose: str, *, shared: bool = False) -> torch.Generator:
        """Seeded by block, so that a resumed run repeats an unbroken one, and by rank."""
        entropy = [self.seed, self.level, 0 if shared else self.runtime.rank, *purpose.encode()]
        return torch.Generator().manual_seed(
            int(np.random.SeedSequence(entropy).generate_state(1)[0])
        )

    def wide(self) -> "Job":
        """This job with no products narrower than float32, as the closed form needs."""
        dtype = torch.promote_types(self.runtime.dtype, torch.float32)
        return replace(self, runtime=replace(self.runtime, dtype=dtype))

    def reader(self, rows: int) -> InputReader:
        return InputReader(self.views, self.frames, rows, self.runtime)

    def plan(self, epochs: float) -> tuple[int, int]:
        """(steps, this rank's share of each batch) for `epochs` passes over the speech."""
        wanted = epochs * self.all_frames / self.frames.copies
        batch = min(
            self.settings.minibatch.batch_size, max(_SMALLEST_BATCH, int(wanted / _FEWEST_STEPS))
        )
        return math.ceil(wanted / batch), max(1, round(batch * self.own_frames / self.all_frames))

    def batches(self, purpose: str, steps: int, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """`steps` shuffled (X, targets) batches, counted on the progress bar."""
        self.progress.begin(f"block {self.level + 1}: {purpose}", steps)
        # Several batches are gathered at once, to share the cost of the index arithmetic.
        together = max(1, self.runtime.chunk_rows(self.n_inputs) // size)
        reader = self.reader(size * together)
        order = self.frames.batches(size, self.generator(purpose))
        for done in range(0, steps, together):
            index = torch.cat([next(order) for _ in range(min(together, steps - done))])
            for batch in zip(
                reader(index).split(size), reader.targets(index).split(size), strict=True
            ):
                yield batch
                self.progress.step()

    def chunks(self, width: int) -> Iterator[tuple[Tensor, Tensor]]:
        """(X, targets) for every labelled frame once, in chunks that suit rows of `width`."""
        size = min(self.own_frames, self.runtime.chunk_rows(width))
        reader = self.reader(size)
        for index in self.frames.chunks(size):
            yield reader(index), reader.targets(index)


class NoisePool:
    """Random numbers drawn once and handed out from random places.

    Drawing a batch's noise afresh costs as much as one of its matrix products.
    """

    _SPARE = 1 << 18

    def __init__(self, size: int, generator: torch.Generator, runtime: Runtime, kind: str):
        draw = torch.randn if kind == "normal" else torch.rand
        self.values = draw(size + self._SPARE, generator=generator).to(
            runtime.device, runtime.dtype
        )
        self._places = np.random.default_rng(generator.initial_seed())

    def like(self, tensor: Tensor) -> Tensor:
        start = int(self._places.integers(len(self.values) - tensor.numel() + 1))
        return self.values[start : start + tensor.numel()].view(tensor.shape)
