import pytest
import torch
from numerical import blobs, plain_job

from dsn_speech.core.presets import preset
from dsn_speech.core.runtime import CPU
from dsn_speech.training.lanes import lanes_for
from dsn_speech.training.minibatch import fit_minibatch
from dsn_speech.training.starts import random_summary_blocks


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_two_lanes_train_what_one_does(monkeypatch):
    # Each batch is two chunks, so no lane cuts one.
    settings = preset(
        "tuned", width=(8,), summary=4, epochs=(1.0,), chunk=15, input_noise=0.0, lower_noise=0.0
    )
    job = plain_job(blobs(640), settings)
    weights = []
    counts = []
    for least_work in (1 << 60, 1):
        monkeypatch.setattr("dsn_speech.training.lanes._LEAST_WORK", least_work)
        with lanes_for(1000, CPU) as lanes:
            counts.append(lanes.count)
        weights.append([b.weights for b in fit_minibatch(job, random_summary_blocks(job, 1))])
    assert counts == [1, 2]
    torch.testing.assert_close(*weights)


def test_a_fault_in_the_second_lane_is_raised_and_the_callers_threads_are_restored():
    threads = []
    with pytest.raises(ZeroDivisionError), lanes_for(1 << 60, CPU) as lanes:
        lanes.run([lambda: threads.append(torch.get_num_threads())] * 2)
        lanes.run([lambda: None, lambda: 1 / 0])
    assert threads == [1, 1]
    assert torch.get_num_threads() == 2
