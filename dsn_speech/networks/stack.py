"""A stack of frozen blocks, and running it over frames."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.networks.block import Block
from dsn_speech.networks.inputs import FEATURES, InputReader
from dsn_speech.training.frames import Frames, Table


@dataclass(frozen=True)
class Stack:
    """Its answer is the mean of the logits of the top `average` blocks."""

    blocks: tuple[Block, ...]
    average: int = 1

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
        estimates = sum(block.n_estimates for block in self.blocks[:-1])
        frames = replace(frames.working_copy(runtime.device, estimates), scratch=None)
        first = len(self.blocks) - self.average
        top = [block.to(runtime) for block in self.blocks[first:]]
        sources = {view.source for block in top for view in block.views}
        store_estimates(self.blocks[:first], sources, frames, runtime)
        total = torch.zeros(len(frames), top[-1].n_outputs)
        for number, block in enumerate(top, start=first):
            passed = frames.new_table(block.n_estimates, 1) if number in sources else None
            for span, outputs in _outputs(block, frames.features, frames, runtime):
                total[span] += block.logits(outputs).cpu()
                if passed:
                    passed.rows[span] = block.estimates(outputs)
            if passed:
                frames.estimates[number] = frames.thinned(passed, block.stride)
        return total.div_(self.average).log_softmax(dim=1)


def store_estimates(
    blocks: Sequence[Block], sources: Collection[int], frames: Frames, runtime: Runtime
) -> None:
    """Leave in `frames` the estimates of the blocks numbered `sources`, and of no others.

    A frozen block runs once: those already run on these frames are skipped.
    """
    for number in range(max(frames.estimates, default=-1) + 1, len(blocks)):
        block = blocks[number].to(runtime)
        table = frames.new_table(block.n_estimates, block.stride)
        for span, outputs in _outputs(block, table, frames, runtime):
            table.rows[span] = block.estimates(outputs)
        needed = {
            *sources,
            *(view.source for later in blocks[number + 1 :] for view in later.views),
        }
        tables = frames.estimates | {number: table}
        frames.estimates = {k: tables[k] for k in tables.keys() & needed}


def _outputs(
    block: Block, table: Table, frames: Frames, runtime: Runtime
) -> Iterator[tuple[slice, Tensor]]:
    """Chunks of the block's outputs, at the frames that `table` has rows for."""
    count = len(table.rows)
    size = min(count, runtime.chunk_rows(block.widest))
    reader = InputReader(block.views, frames, size, runtime)
    for start in range(0, count, size):
        index = torch.arange(start, min(start + size, count), device=frames.device)
        utterance, place = frames.locate(index, table.bounds)
        yield slice(start, start + size), block.outputs(reader.at(utterance, place * table.stride))
