"""Keyword detectors with a hidden layer, which pay once there are many clips.

They see the same windows of rows as the closed form, and descend as any other block does.
"""

from dataclasses import replace

import torch
from torch import Tensor

from dsn_speech.core.records import UNLABELLED
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.training.blocks import fit_next
from dsn_speech.training.frames import Frames
from dsn_speech.training.job import Job
from dsn_speech.training.other_sound import OtherSound, Stretch

# A keyword is the target within so many rows of its end, and the next row on each side has none.
_END_ROWS = 1


def fit_with_hidden_layer(
    job: Job, sound: OtherSound, clips: Stretch, ends: Tensor, words: Tensor
) -> Block:
    """The keywords numbered `words` have their `ends` at those rows of this rank's `clips`."""
    (view,) = job.views
    stride = sound.blocks[-1].stride
    runtime = job.runtime
    bounds = job.frames.estimates[len(sound.blocks) - 1].bounds.cpu()
    targets = [_around_ends(sound.targets_of(clips), bounds, ends.cpu(), words.cpu())]
    for own in sound.stretches:
        is_ours = torch.arange(len(own.rows)) % runtime.ranks == runtime.rank
        targets.append(sound.targets_of(own).where(own.is_for_descent & is_ours, UNLABELLED))
    frames = Frames.of(
        torch.cat([own.rows for own in (clips, *sound.stretches)]),
        [*bounds.diff().tolist(), *(len(own.rows) for own in sound.stretches)],
        torch.cat(targets).short(),
    )

    offsets = tuple(offset // stride for offset in view.offsets)
    as_they_are = View(FEATURES, offsets, torch.zeros_like(view.mean), torch.ones_like(view.scale))
    settings = job.settings.changed(
        fit="minibatch", blocks=1, passes="outputs", lower_stride=stride
    )
    on_rows = replace(
        job, frames=frames.working_copy(runtime.device), views=(as_they_are,), settings=settings
    )
    (block,) = fit_next(on_rows, below=None, states=1)
    return replace(block, views=(view,))


def _around_ends(targets: Tensor, bounds: Tensor, ends: Tensor, words: Tensor) -> Tensor:
    clip = torch.searchsorted(bounds, ends, right=True) - 1
    first, last = bounds[clip, None], bounds[clip + 1, None] - 1
    for reach, values in ((_END_ROWS + 1, torch.tensor([UNLABELLED])), (_END_ROWS, words)):
        near = (ends[:, None] + torch.arange(-reach, reach + 1)).clamp(first, last)
        targets[near] = values[:, None]
    return targets
