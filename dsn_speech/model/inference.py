"""Running a network over many short recordings at once, and over long ones in windows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.stack import Stack
from dsn_speech.training.frames import Frames

BATCH_FRAMES = 50_000
# A model with many labels takes fewer frames, so that their scores stay within this number.
_BATCH_SCORES = 1 << 24
_WHOLE_FRAMES, _WINDOW_FRAMES = 4_500, 3_000
# Viterbi paths from different starts merge within this many frames.
_DECODING_MARGIN = 120
# Windows start on a multiple of every allowed stride, so that lower blocks see the same frames.
_GRID = 60


@dataclass(frozen=True)
class _Window:
    recording: int
    rows: Tensor
    keep: slice


def utterance_scores(
    network: Stack, frames: Frames, runtime: Runtime
) -> Iterator[list[np.ndarray]]:
    """Each utterance's log posteriors, a bounded batch at a time."""
    for first, last in _batches(frames.lengths, network):
        part = frames.part(first, last)
        yield [
            scores.numpy() for scores in network.log_posteriors(part, runtime).split(part.lengths)
        ]


def reduce_scores(
    network: Stack,
    recordings: Sequence[Tensor],
    reduce: Callable[[list[np.ndarray]], list[np.ndarray]],
    runtime: Runtime,
) -> list[np.ndarray]:
    """For each recording, `reduce` of its log posteriors, which must keep a row for each frame.

    Windows overlap by more than the network can see, and only their middles are kept, so a
    long recording's scores never exist all at once.
    """
    margin = -(-(network.reach + _DECODING_MARGIN) // _GRID) * _GRID
    windows = []
    for number, rows in enumerate(recordings):
        size = len(rows) if len(rows) <= _WHOLE_FRAMES else _WINDOW_FRAMES
        for start in range(0, len(rows), size):
            before = min(start, margin)
            windows.append(
                _Window(
                    number,
                    rows[start - before : start + size + margin],
                    slice(before, before + size),
                )
            )
    parts: list[list[np.ndarray]] = [[] for _ in recordings]
    for first, last in _batches([len(window.rows) for window in windows], network):
        batch = windows[first:last]
        frames = Frames.of(torch.cat([w.rows for w in batch]), [len(w.rows) for w in batch])
        (scores,) = utterance_scores(network, frames, runtime)
        for window, reduced in zip(batch, reduce(scores), strict=True):
            parts[window.recording].append(reduced[window.keep].copy())
    return [np.concatenate(own) for own in parts]


def _batches(lengths: Sequence[int], network: Stack) -> Iterator[tuple[int, int]]:
    most = min(BATCH_FRAMES, _BATCH_SCORES // network.blocks[-1].n_outputs)
    first, total = 0, 0
    for index, length in enumerate(lengths):
        if total and total + length > most:
            yield first, index
            first, total = index, 0
        total += length
    if total:
        yield first, len(lengths)
