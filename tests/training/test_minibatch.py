from collections import Counter

import pytest
import torch
from numerical import plain_job

from dsn_speech.core.presets import preset
from dsn_speech.core.records import UNLABELLED
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.training.frames import Frames
from dsn_speech.training.parameters import Parameters
from dsn_speech.training.shampoo import Matrix


@pytest.mark.parametrize(("matrices", "end"), [((), 0.99), ([Matrix(1, 3)], 0.998)])
def test_bfloat16_keeps_updates_too_small_for_it(matrices, end):
    parameters = Parameters([torch.ones(3)], Runtime(CPU.device, torch.bfloat16), matrices)
    for _ in range(100):
        parameters.grads[0].fill_(1)
        parameters.step(1e-4)
    torch.testing.assert_close(parameters.result()[0], torch.full((3,), end), atol=1e-4, rtol=0)


def test_stretches_keep_to_their_utterances_and_cover_the_labelled_frames():
    lengths = [50, 1, 2, 107, 400, 40]
    utterance = torch.arange(6).repeat_interleave(torch.tensor(lengths)).tolist()
    # Each frame's one value, and its target, is its own number.
    numbers = torch.arange(600)
    targets = numbers.where((numbers < 200) | (numbers >= 540), UNLABELLED)
    frames = Frames.of(numbers[:, None].float(), lengths, targets)
    job = plain_job(frames, preset("tuned", stride=3, chunk=30))
    seen = Counter()
    for batch in job.stretches("training", steps=200, size=90):
        firsts = batch.x[:, 0].long().tolist()
        for row, neighbour in enumerate(batch.neighbours.at((1,))[:, 0].tolist()):
            follows = row % 10 < 9 and utterance[(firsts[row] + 3) % 600] == utterance[firsts[row]]
            assert neighbour == (row + 1 if follows else 30)
        frames_of_rows = [(first, first + n) for first in firsts for n in range(3)]
        for (first, frame), target, counts in zip(
            frames_of_rows, batch.targets.tolist(), batch.is_labelled.tolist(), strict=True
        ):
            is_own = frame < 600 and utterance[frame] == utterance[first]
            assert counts == (is_own and targets[frame] != UNLABELLED)
            assert not counts or target == frame
            seen[frame] += counts
    labelled = numbers[targets != UNLABELLED].tolist()
    assert min(seen[frame] for frame in labelled) > 10
    assert sum(seen.values()) > 0.8 * 200 * 90
