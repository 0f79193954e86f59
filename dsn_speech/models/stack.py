"""A stack of frozen blocks, and running it over frames."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from dsn_speech.frames import Frames, Table
from dsn_speech.models.block import Block
from dsn_speech.models.inputs import FEATURES, InputReader
from dsn_speech.runtime import CPU, Runtime


@dataclass(frozen=True)
class Stack:
    blocks: tuple[Block, ...]

    @property
    def n_parameters(self) -> int:
        return sum(block.n_parameters for block in self.blocks)

    @property
    def reach(self) -> int:
        """How many frames to either side can affect a frame's output."""
        reach = {FEATURES: 0}
        for number, block in enumerate(self.blocks):
            farthest = max(reach[v.source] + max(map(abs, v.offsets)) for v in block.views)
            reach[number] = farthest + block.stride - 1
        return farthest

    def log_posteriors(self, frames: Frames, runtime: Runtime = CPU) -> Tensor:
        """(frames, outputs) on the CPU. Always float32, so results do not follow the hardware."""
        runtime = replace(runtime, dtype=torch.float32)
        frames = replace(frames.working_copy(runtime.device), scratch=None)
        top = self.blocks[-1].to(runtime)
        store_estimates(self.blocks[:-1], [view.source for view in top.views], frames, runtime)
        out = Table(torch.empty(len(frames), top.n_outputs), frames.features.bounds)
        _fill(out, lambda rows: top.logits(rows).log_softmax(dim=1), top, frames, runtime)
        return out.rows


def store_estimates(
    blocks: Sequence[Block], sources: Collection[int], frames: Frames, runtime: Runtime
) -> None:
    """Leave in `frames` the estimates of the blocks numbered `sources`, and of no others.

    A frozen block runs once: those already run on these frames are skipped.
    """
    for number in range(max(frames.estimates, default=-1) + 1, len(blocks)):
        block = blocks[number]
        table = frames.new_table(block.n_estimates, block.stride)
        _fill(table, block.to(runtime).estimates, block, frames, runtime)
        needed = {
            *sources,
            *(view.source for later in blocks[number + 1 :] for view in later.views),
        }
        tables = frames.estimates | {number: table}
        frames.estimates = {k: tables[k] for k in tables.keys() & needed}


def _fill(
    table: Table,
    compute: Callable[[Tensor], Tensor],
    block: Block,
    frames: Frames,
    runtime: Runtime,
) -> None:
    count = len(table.rows)
    size = min(count, runtime.chunk_rows(block.widest))
    reader = InputReader(block.views, frames, size, runtime)
    for start in range(0, count, size):
        index = torch.arange(start, min(start + size, count), device=frames.device)
        utterance, place = frames.locate(index, table.bounds)
        table.rows[start : start + size] = compute(reader.at(utterance, place * table.stride))
