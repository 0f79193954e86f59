"""What a block sees: the features and lower blocks' estimates, each in context and standardised."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.training.frames import Frames

FEATURES = -1


@dataclass(frozen=True)
class View:
    """(rows - mean) * scale at `offsets` frames away, from the features or from block `source`."""

    source: int
    offsets: tuple[int, ...]
    mean: Tensor
    scale: Tensor

    @property
    def width(self) -> int:
        return len(self.offsets) * len(self.mean)


class InputReader:
    """Gathers X for up to `rows` frames at a time, into one buffer that each call overwrites."""

    def __init__(self, views: Sequence[View], frames: Frames, rows: int, runtime: Runtime):
        self.frames, self.width = frames, sum(view.width for view in views)
        self._out = torch.empty(rows, self.width, dtype=runtime.dtype, device=runtime.device)
        self._parts = []
        for view, out in zip(views, self._out.split([v.width for v in views], dim=1), strict=True):
            table = frames.features if view.source == FEATURES else frames.estimates[view.source]
            offsets = torch.tensor(view.offsets, device=frames.device)
            raw = table.rows.new_empty(rows * len(offsets), len(view.mean))
            shift, scale = (
                values.repeat(len(offsets)).to(runtime.device)
                for values in (-view.mean * view.scale, view.scale)
            )
            self._parts.append((table, offsets, raw, shift, scale, out))

    def __call__(self, index: Tensor) -> Tensor:
        return self.at(*self.frames.locate(index))

    def at(self, utterance: Tensor, time: Tensor) -> Tensor:
        count = len(time)
        for table, offsets, raw, shift, scale, out in self._parts:
            rows = table.gather(utterance, time, offsets, out=raw[: count * len(offsets)])
            rows = rows.to(out.device)
            # In place, then cast: with a narrower `out`, torch allocates a result at every call.
            out[:count] = torch.addcmul(shift, rows, scale, out=rows)
        return self._out[:count]

    def targets(self, index: Tensor) -> Tensor:
        return self.frames.targets[index].to(self._out.device, torch.long)
