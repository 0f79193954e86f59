"""The one frame source that every trainer reads: unspliced rows, gathered in context per batch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dsn_speech.core.cache_folder import scratch_file
from dsn_speech.core.records import UNLABELLED
from dsn_speech.core.runtime import free_device_memory

# Shuffling goes by pages, a few million frames at a time, so that its memory is bounded and
# a store larger than memory is read in long runs.
_PAGE = 4096
_PAGES_AT_ONCE = 512
_GPU_SHARE = 0.25
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Table:
    """One row for every `stride` frames. Utterance u has rows bounds[u] to bounds[u + 1]."""

    rows: Tensor
    bounds: Tensor
    stride: int = 1

    def locate(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """The utterance of each of the rows numbered `index`, and its frame in that utterance."""
        utterance = torch.searchsorted(self.bounds, index, right=True) - 1
        return utterance, (index - self.bounds[utterance]) * self.stride

    def gather(
        self, utterance: Tensor, time: Tensor, offsets: Tensor, out: Tensor | None = None
    ) -> Tensor:
        """Rows at time + offsets, clamped to the utterance, as (frames, offsets x values)."""
        place = time[:, None] + offsets
        if self.stride > 1:
            place = place.div_(self.stride, rounding_mode="floor")
        first, last = self.bounds[utterance, None], self.bounds[utterance + 1, None] - 1
        index = place.add_(first).clamp_(first, last).view(-1)
        return torch.index_select(self.rows, 0, index, out=out).view(len(time), -1)


@dataclass
class Frames:
    """Utterances end to end. A plain matrix is one utterance, read without context.

    `estimates` holds what frozen blocks pass upward, by block number. They go to mapped
    files in `scratch` if it is set. `copies` says how many versions of the same speech the
    store holds, so that an epoch can mean one pass over the speech.
    """

    features: Table
    targets: Tensor
    copies: int = 1
    scratch: Path | None = None
    estimates: dict[int, Table] = field(default_factory=dict)

    @classmethod
    def of(
        cls, rows: Tensor, lengths: Sequence[int] | None = None, targets: Tensor | None = None
    ) -> "Frames":
        """From (frames, values) `rows`, each utterance's length, and (frames,) `targets`."""
        if lengths is None:
            lengths = [len(rows)]
        bounds = torch.tensor([0, *lengths]).cumsum(dim=0)
        if targets is None:
            targets = torch.full((len(rows),), UNLABELLED, dtype=torch.int16)
        return cls(Table(rows, bounds.to(rows.device)), targets.to(rows.device))

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def device(self) -> torch.device:
        return self.targets.device

    @property
    def lengths(self) -> list[int]:
        return self.features.bounds.diff().tolist()

    def utterances(self) -> Sequence[Tensor]:
        """Each utterance's features, as (frames, values)."""
        return self.features.rows.split(self.lengths)

    def labelled(self) -> int:
        return sum(int((part != UNLABELLED).sum()) for part in self.targets.split(1 << 20))

    def working_copy(self, device: torch.device, estimates: float = 0) -> "Frames":
        """The same frames with no estimates yet, moved to a GPU if they fit there with ease.

        They must fit together with the `estimates` values a frame that will be stored beside them.
        """
        rows = self.features.rows
        bounds = self.features.bounds
        needed = rows.nbytes + self.targets.nbytes + 4 * estimates * len(self)
        if device.type != "cpu" and needed > _GPU_SHARE * free_device_memory(device):
            device = self.device
        features = Table(rows.to(device), bounds.to(device))
        return replace(self, features=features, targets=self.targets.to(device), estimates={})

    def new_table(self, width: int, stride: int) -> Table:
        """A table to fill, with `width` values for every `stride` frames."""
        counts = (self.features.bounds.diff() + stride - 1) // stride
        bounds = torch.cat([counts.new_zeros(1), counts.cumsum(dim=0)])
        n_rows = int(bounds[-1])
        shape = (n_rows, width)
        if self.scratch is None or self.device.type != "cpu":
            return Table(torch.empty(shape, device=self.device), bounds, stride)
        with scratch_file(self.scratch) as file:
            # Real zeros, not a hole: a full disk must be an error here, not a crash later.
            for start in range(0, n_rows, _ROWS_AT_ONCE):
                file.write(bytes(4 * width * min(_ROWS_AT_ONCE, n_rows - start)))
            file.flush()
            mapped = np.memmap(file, dtype=np.float32, mode="r+", shape=shape)
        return Table(torch.from_numpy(mapped), bounds, stride)

    def chunks(self, size: int) -> Iterator[Tensor]:
        """Every labelled frame once, in order, at most `size` at a time."""
        for start in range(0, len(self), _PAGE * _PAGES_AT_ONCE):
            targets = self.targets[start : start + _PAGE * _PAGES_AT_ONCE]
            if len(index := (targets != UNLABELLED).nonzero().view(-1)):
                yield from index.add_(start).split(size)

    def batches(self, size: int, generator: torch.Generator) -> Iterator[Tensor]:
        """Shuffled labelled frames without end, exactly `size` at a time."""
        pending = torch.empty(0, dtype=torch.long, device=self.device)
        pages = math.ceil(len(self) / _PAGE)
        while True:
            order = torch.randperm(pages, generator=generator)
            for group in order.tensor_split(math.ceil(pages / _PAGES_AT_ONCE)):
                index = (group[:, None] * _PAGE + torch.arange(min(_PAGE, len(self)))).view(-1)
                index = index[index < len(self)]
                index = index[torch.randperm(len(index), generator=generator)].to(self.device)
                pending = torch.cat([pending, index[self.targets[index] != UNLABELLED]])
                whole = len(pending) // size * size
                yield from (pending[start : start + size] for start in range(0, whole, size))
                pending = pending[whole:]

    def chunk_starts(self, count: int, length: int, generator: torch.Generator) -> Iterator[Tensor]:
        """The first frames of shuffled chunks that have labels, without end, `count` at a time.

        Each pass over the store cuts it into chunks of `length` frames at other places.
        """
        pending = torch.empty(0, dtype=torch.long, device=self.device)
        while True:
            phase = int(torch.randint(min(length, len(self)), (), generator=generator))
            starts = torch.arange(phase, phase + len(self), length, device=self.device)
            is_labelled = (self.targets != UNLABELLED).roll(-phase)
            is_labelled = pad(is_labelled, (0, len(starts) * length - len(self)))
            starts = starts[is_labelled.view(-1, length).any(dim=1)]
            order = torch.randperm(len(starts), generator=generator).to(self.device)
            pending = torch.cat([pending, starts[order]])
            whole = len(pending) // count * count
            yield from (pending[start : start + count] for start in range(0, whole, count))
            pending = pending[whole:]
