from itertools import islice

import numpy as np
import pytest
import torch

from dsn_speech.core.records import Segment
from dsn_speech.tasks.targets import frame_targets
from dsn_speech.training.frames import Frames


def test_context_is_clamped_at_utterance_edges():
    frames = Frames.of(torch.arange(6.0)[:, None], [2, 1, 3])
    rows = frames.features.gather(
        *frames.features.locate(torch.arange(6)), torch.tensor([-1, 0, 2])
    )
    assert rows.tolist() == [[0, 0, 1], [0, 1, 1], [2, 2, 2], [3, 3, 5], [3, 4, 5], [4, 5, 5]]


@pytest.mark.parametrize("pages", [2, 512])
def test_an_epoch_visits_each_labelled_frame_once(pages, monkeypatch):
    monkeypatch.setattr("dsn_speech.training.frames._PAGES_AT_ONCE", pages)
    targets = torch.arange(30_000) % 3 - 1
    frames = Frames.of(torch.zeros(30_000, 1), targets=targets)
    seen = torch.cat(list(islice(frames.batches(100, torch.Generator().manual_seed(0)), 200)))
    assert (
        seen.sort().values.tolist() == (targets >= 0).nonzero().view(-1).tolist() != seen.tolist()
    )
    assert torch.cat(list(frames.chunks(999))).tolist() == sorted(seen.tolist())


def test_short_phones_take_the_middle_or_the_outer_states():
    times = [
        (0, 0.01, "a"),
        (0.01, 0.03, "b"),
        (0.03, 0.032, "a"),
        (0.032, 0.09, "a"),
        (0.1, 0.5, "b"),
    ]
    targets = frame_targets(
        [Segment(*t) for t in times], {"a": 0, "b": 1}, 3, hop=0.01, first=0, count=13
    )
    np.testing.assert_array_equal(targets, [1, 3, 5, 0, 0, 1, 1, 2, 2, -1, 3, 4, 5])
