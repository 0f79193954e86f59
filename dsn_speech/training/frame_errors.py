"""The frame errors of blocks that have just been trained, in percent."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.records import UNLABELLED
from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import Block
from dsn_speech.networks.inference import frame_scores
from dsn_speech.networks.probes import EveryDepth
from dsn_speech.training.frames import Frames
from dsn_speech.training.inputs import InputReader
from dsn_speech.training.job import Job

_TRAIN_FRAMES = 1 << 13
_TRAIN_STRETCHES = 32


def frame_errors(
    blocks: Sequence[Block], base: Sequence[Block], job: Job, dev: Frames | None
) -> list[tuple[float, float | None]]:
    """For each block, its error on a sample of train, and on dev."""
    train = job.frames
    runtime = job.runtime
    generator = job.generator("error")
    on_dev: Sequence[float | None] = [None] * len(blocks)
    if job.settings.in_one_pass:
        network = EveryDepth((*base, *blocks), depths=len(blocks))
        length = min(len(train), 2 * _TRAIN_FRAMES // _TRAIN_STRETCHES)
        starts = next(train.chunk_starts(_TRAIN_STRETCHES, length, generator)).tolist()
        firsts = (min(start % len(train), len(train) - length) for start in starts)
        spans = [slice(first, first + length) for first in dict.fromkeys(firsts)]
        on_train = _of_sequences(network, train, spans, runtime)
        if dev:
            bounds = dev.features.bounds.tolist()
            on_dev = _of_sequences(network, dev, list(map(slice, bounds, bounds[1:])), runtime)
    else:
        (block,) = blocks
        sample = next(train.batches(min(_TRAIN_FRAMES, job.own_frames), generator))
        on_train = [_of_frames(block, train, sample, runtime)]
        if dev and dev.labelled():
            on_dev = [_of_frames(block, dev, torch.cat([*dev.chunks(len(dev))]), runtime)]
    return list(zip(on_train, runtime.from_first(on_dev), strict=True))


def _of_sequences(
    network: EveryDepth, frames: Frames, spans: Sequence[slice], runtime: Runtime
) -> list[float]:
    """At each depth, over the labelled frames in the `spans`."""

    def guesses(scores: np.ndarray) -> np.ndarray:
        return scores.reshape(len(scores), network.depths, -1).argmax(axis=2)

    sequences = [frames.features.rows[span] for span in spans]
    said = np.concatenate(list(frame_scores(network, sequences, runtime, guesses)))
    targets = torch.cat([frames.targets[span] for span in spans]).cpu().numpy()
    wrong = (said != targets[:, None])[targets != UNLABELLED]
    return (100 * wrong.sum(axis=0) / max(1, len(wrong))).tolist()


def _of_frames(block: Block, frames: Frames, index: Tensor, runtime: Runtime) -> float:
    """From the stored estimates of the blocks below, which need not run again."""
    block = block.to(runtime)
    size = min(len(index), runtime.chunk_rows(block.widest))
    reader = InputReader(block.views, frames, size, runtime)
    wrong = sum(
        (block.logits(block.forward(reader(part))).argmax(dim=1) != reader.targets(part)).sum()
        for part in index.split(size)
    )
    return 100 * int(wrong) / len(index)
