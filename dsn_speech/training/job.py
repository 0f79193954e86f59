"""What every fitting routine needs to know about the blocks that it is fitting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import UNLABELLED
from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import View
from dsn_speech.networks.summary import Neighbours
from dsn_speech.training.frames import Frames
from dsn_speech.training.inputs import InputReader
from dsn_speech.training.snapshots import Snapshots

# On a small set, batches shrink until a fit has this many steps.
_FEWEST_STEPS = 200
_SMALLEST_BATCH = 32


class Batch(NamedTuple):
    """X as (rows, inputs), and a target for each frame.

    If the rows are stretches of speech, each stands for `stride` frames. Then `is_labelled` is 1
    for the frames whose targets count, and 0 for the rest.
    """

    x: Tensor
    targets: Tensor
    neighbours: Neighbours | None = None
    is_labelled: Tensor | None = None

    def part(self, rows: slice) -> "Batch":
        stride = len(self.targets) // len(self.x)
        frames = slice(stride * rows.start, stride * rows.stop)
        return Batch(
            self.x[rows],
            self.targets[frames],
            self.neighbours and self.neighbours.among(rows),
            None if self.is_labelled is None else self.is_labelled[frames],
        )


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
    snapshots: Snapshots = field(default_factory=Snapshots)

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

    def rows_for(self, size: int) -> int:
        """The rows of X in a batch of about `size` frames."""
        return math.prod(self._chunking(size)) if self.settings.in_one_pass else size

    def _chunking(self, size: int) -> tuple[int, int]:
        """(chunks, rows in each) for a batch of about `size` frames."""
        summaries = self.settings.summaries
        chunks = max(1, round(size / max(summaries.chunk, summaries.stride)))
        return chunks, math.ceil(size / chunks / summaries.stride)

    def batches(self, purpose: str, steps: int, size: int, done: int = 0) -> Iterator[Batch]:
        """Batches of shuffled frames, for those of `steps` steps that are not `done`."""
        self.progress.begin(f"block {self.level + 1}: {purpose}", steps - done)
        # Several batches are gathered at once, to share the cost of the index arithmetic.
        together = max(1, self.runtime.chunk_rows(self.n_inputs) // size)
        reader = self.reader(size * together)
        order = islice(self.frames.batches(size, self.generator(purpose)), done, None)
        for first in range(done, steps, together):
            index = torch.cat([next(order) for _ in range(min(together, steps - first))])
            for batch in map(Batch, reader(index).split(size), reader.targets(index).split(size)):
                yield batch
                self.progress.step()

    def stretches(self, purpose: str, steps: int, size: int, done: int = 0) -> Iterator[Batch]:
        """The same, with each batch made of a few shuffled chunks of consecutive frames."""
        self.progress.begin(purpose, steps - done)
        frames = self.frames
        stride = self.settings.summaries.stride
        chunks, rows = self._chunking(size)
        reader = self.reader(chunks * rows)
        within = torch.arange(rows * stride, device=frames.device)
        chunk_numbers = torch.arange(chunks, device=frames.device).repeat_interleave(rows)
        order = frames.chunk_starts(chunks, rows * stride, self.generator(purpose))
        for starts in islice(order, done, steps):
            # A chunk that passes the end of the store goes on at its start.
            index = (starts[:, None] + within).view(-1, stride) % len(frames)
            utterance, time = frames.features.locate(index[:, 0].contiguous())
            first, end = index[:, :1], frames.features.bounds[utterance + 1, None]
            targets = frames.targets[index].where((first <= index) & (index < end), UNLABELLED)
            targets = targets.view(-1).to(self.runtime.device, torch.long)
            owners = utterance * chunks + chunk_numbers
            yield Batch(
                reader.at(utterance, time),
                targets.clamp_min(0),
                Neighbours(owners.to(self.runtime.device)),
                (targets != UNLABELLED).to(self.runtime.dtype),
            )
            self.progress.step()

    def chunks(self, width: int) -> Iterator[tuple[Tensor, Tensor]]:
        """(X, targets) for every labelled frame once, in chunks that suit rows of `width`."""
        size = min(self.own_frames, self.runtime.chunk_rows(width))
        reader = self.reader(size)
        for index in self.frames.chunks(size):
            yield reader(index), reader.targets(index)
