"""A block's input X at any frames of the store, and the estimates that it needs there.

`Stack.forward` splices whole utterances. Training needs shuffled frames, so it gathers them.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.inference import frame_scores
from dsn_speech.networks.probes import TopEstimates
from dsn_speech.training.frames import Frames, Table


class _Part(NamedTuple):
    """One view's source, its standardisation at every offset, and its buffers."""

    table: Table
    offsets: Tensor
    shift: Tensor
    scale: Tensor
    gathered: Tensor
    columns: Tensor


class InputReader:
    """Gathers X for up to `rows` frames at a time, into one buffer that each call overwrites."""

    def __init__(self, views: Sequence[View], frames: Frames, rows: int, runtime: Runtime):
        widths = [view.width for view in views]
        self._frames = frames
        self._x = torch.empty(rows, sum(widths), dtype=runtime.dtype, device=runtime.device)
        self._parts = []
        for view, columns in zip(views, self._x.split(widths, dim=1), strict=True):
            table = frames.features if view.source == FEATURES else frames.estimates[view.source]
            repeats = len(view.offsets)
            part = _Part(
                table=table,
                offsets=torch.tensor(view.offsets, device=frames.device),
                shift=(-view.mean * view.scale).repeat(repeats).to(runtime.device),
                scale=view.scale.repeat(repeats).to(runtime.device),
                gathered=table.rows.new_empty(rows * repeats, len(view.mean)),
                columns=columns,
            )
            self._parts.append(part)

    def __call__(self, index: Tensor) -> Tensor:
        """(len(index), inputs), for frames numbered through the whole store."""
        return self.at(*self._frames.features.locate(index))

    def at(self, utterance: Tensor, time: Tensor) -> Tensor:
        """(len(time), inputs), for frames numbered within their utterances."""
        count = len(time)
        for part in self._parts:
            buffer = part.gathered[: count * len(part.offsets)]
            rows = part.table.gather(utterance, time, part.offsets, out=buffer)
            rows = rows.to(self._x.device, torch.promote_types(rows.dtype, torch.float32))
            # In place, then cast: with a narrower `out`, torch allocates a result at every call.
            part.columns[:count] = torch.addcmul(part.shift, rows, part.scale, out=rows)
        return self._x[:count]

    def targets(self, index: Tensor) -> Tensor:
        return self._frames.targets[index].to(self._x.device, torch.long)


def passed_up(
    blocks: tuple[Block, ...], recordings: Sequence[Tensor], runtime: Runtime
) -> Iterator[Tensor]:
    """For each recording's features, the top block's estimates: a row for each of its strides."""
    for own in frame_scores(TopEstimates(blocks), recordings, runtime):
        yield torch.from_numpy(own[:: blocks[-1].stride])


def store_base_estimates(base: tuple[Block, ...], frames: Frames, runtime: Runtime) -> None:
    """Leave in `frames` what the top block of another model passes up."""
    top = base[-1]
    table = frames.new_table(top.n_estimates, top.stride)
    estimates = passed_up(base, frames.utterances(), runtime)
    for rows, own in zip(table.rows.split(table.bounds.diff().tolist()), estimates, strict=True):
        rows.copy_(own)
    frames.estimates = {len(base) - 1: table}


def store_estimates(
    blocks: Sequence[Block], sources: Collection[int], frames: Frames, runtime: Runtime
) -> None:
    """Leave in `frames` the estimates of the blocks numbered `sources`, and of no others.

    A frozen block runs once: those already run on these frames are skipped.
    """
    for number in range(max(frames.estimates, default=-1) + 1, len(blocks)):
        tables = frames.estimates | {number: _estimates(blocks[number], frames, runtime)}
        seen_above = {view.source for above in blocks[number + 1 :] for view in above.views}
        frames.estimates = {k: tables[k] for k in tables if k in sources or k in seen_above}


def _estimates(block: Block, frames: Frames, runtime: Runtime) -> Table:
    block = block.to(runtime)
    table = frames.new_table(block.n_estimates, block.stride)
    count = len(table.rows)
    size = min(count, runtime.chunk_rows(block.widest))
    reader = InputReader(block.views, frames, size, runtime)
    for start in range(0, count, size):
        index = torch.arange(start, min(start + size, count), device=frames.device)
        y = block.forward(reader.at(*table.locate(index)))
        table.rows[start : start + size] = block.estimates(y)
    return table
