"""From audio to frames: their timing, their windows, and what must not change them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soxr
import torch
from encoders import WIDTH, distance, features_of, front_end_of
from support import RATE, sentence, speak

from dsn_speech.core.features import computed
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.encoder.windows import Encoding
from dsn_speech.frontends.mel import Mel

SPEECH, _ = sentence(np.random.default_rng(0))
LONG, _ = sentence(np.random.default_rng(1), words=20)


@pytest.fixture(scope="module")
def front_end(whisper):
    return front_end_of(whisper, encoder_seconds=4)


@pytest.mark.parametrize("hop_ms", [10, 20])
@pytest.mark.parametrize("samples", [1, 159, 160, 481, 8000, len(LONG)])
def test_it_has_a_frame_for_each_of_the_mfccs_which_stand_beside_it(whisper, hop_ms, samples):
    front_end = front_end_of(whisper, hop_ms=hop_ms, encoder_layers=(1, 3), encoder_seconds=4)
    features = features_of(front_end, LONG[:samples])
    mfccs = Mel.design(FeatureSettings(hop_ms=hop_ms))([LONG[:samples]])
    assert features.shape == (len(mfccs), front_end.width) == (len(mfccs), 2 * WIDTH + 39)
    assert features.isfinite().all()
    torch.testing.assert_close(features[:, -39:], mfccs.half().float())


def test_digital_silence_gives_finite_frames(front_end):
    assert features_of(front_end, np.zeros(RATE, np.float32)).isfinite().all()


@pytest.mark.parametrize("hop_ms", [10, 20])
def test_a_frame_is_centred_on_its_own_time(whisper, hop_ms):
    """With an encoder that gives the time of each of its frames, in seconds."""
    front_end = front_end_of(whisper, hop_ms=hop_ms, encoder_seconds=1, encoder_mfcc=False)
    pending = front_end.analyse(Waveform(LONG[: 3 * RATE], RATE)).features

    class Clock:
        heard = pending.tape.heard

        def levelled(self, frames):
            return (torch.arange(320 * frames.start, 320 * frames.stop) + 0.5) / RATE

    def middles(windows):
        return torch.cat(windows).view(-1, 320).mean(dim=1, keepdim=True).sinh()

    encoding = replace(pending.encoding, encode=middles, width=1)
    (times,) = computed([replace(pending, encoding=encoding, tape=Clock())])
    expected = (torch.arange(len(times)) + 0.5) * hop_ms / 1000
    torch.testing.assert_close(times[:, 0].float(), expected, atol=0.002, rtol=0)


@pytest.mark.parametrize("window", [50, 200, 800, 1500])
def test_windows_overlap_and_are_never_too_long(window):
    encoding = Encoding(None, width=1, window=window, batch=1, repeats=1)
    for count in [*range(25, 3000, 7), 360_000]:
        windows = encoding.covering(range(-4, count - 4))
        assert (windows[0].start, windows[-1].stop) == (-4, count - 4)
        assert max(map(len, windows)) <= window
        assert all(a.stop - b.start >= window // 15 for a, b in pairwise(windows))


def test_there_is_no_seam_where_windows_meet(whisper):
    """A steady tone's frames differ only by their places in their windows."""
    tone = np.sin(2 * np.pi * 500 * np.arange(12 * RATE) / RATE).astype(np.float32)
    steps = []
    for seconds in (4, 30):
        front_end = front_end_of(whisper, encoder_seconds=seconds, encoder_mfcc=False, hop_ms=20)
        steps.append(features_of(front_end, tone)[10:-10].diff(dim=0).norm(dim=1).max())
    in_windows, whole = steps
    assert in_windows < 1.2 * whole


def test_any_stretch_has_the_frames_of_the_whole(front_end):
    pending = front_end.analyse(Waveform(LONG, RATE)).features
    stretches = [slice(0, 1), slice(1, 700), slice(333, 901), slice(900, None), slice(5, 6)]
    whole, *parts = computed([pending, *(pending[own] for own in stretches)])
    assert len(pending.windows) > 3
    for own, part in zip(stretches, parts, strict=True):
        torch.testing.assert_close(part, whole[own], atol=2e-3, rtol=2e-3)


def test_the_number_of_threads_changes_no_frame(front_end):
    before = torch.get_num_threads()
    frames = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        frames.append(features_of(front_end, LONG)[:, :WIDTH])
    torch.set_num_threads(before)
    assert torch.equal(*frames)


def test_a_recording_that_lies_in_a_file_gives_the_same_frames(front_end, monkeypatch):
    in_memory = features_of(front_end, LONG)
    monkeypatch.setattr("dsn_speech.frontends.encoder.tape._SECONDS_IN_MEMORY", 1)
    assert torch.equal(features_of(front_end, LONG), in_memory)


def test_gain_offset_rate_and_padding_barely_change_it(whisper):
    front_end = front_end_of(whisper, encoder_mfcc=False)
    rng = np.random.default_rng(0)
    samples = soxr.resample(soxr.resample(SPEECH, RATE, 44100), 44100, RATE)[: 100 * 320]
    plain = features_of(front_end, samples)
    padded = features_of(front_end, np.pad(samples, 3 * RATE))[300:-300]
    assert distance(features_of(front_end, samples / 300), plain) < 0.01
    assert distance(features_of(front_end, samples + 0.2), plain) < 0.01
    assert distance(padded, plain) < 0.01
    resampled = features_of(front_end, soxr.resample(samples, RATE, 48000), 48000)
    assert distance(resampled, plain) < 0.1
    other = speak("SaisʊSaisʊSaisʊSaisʊ", rng)[0][: len(samples)]
    assert distance(features_of(front_end, other), plain) > 0.3


def test_the_fingerprint_follows_the_features_and_not_the_folder(whisper, front_end, tmp_path):
    (tmp_path / "moved").symlink_to(whisper)
    assert front_end_of(tmp_path / "moved", encoder_seconds=4).fingerprint == front_end.fingerprint
    changes = [
        {},
        {"encoder_layers": (1,)},
        {"encoder_seconds": 4},
        {"encoder_mfcc": False},
        {"encoder_precision": "int8"},
        {"hop_ms": 20},
    ]
    assert len({front_end_of(whisper, **keys).fingerprint for keys in changes}) == len(changes)


@pytest.mark.parametrize(
    ("bfloat16", "integers", "chosen"),
    [(True, True, "bfloat16"), (False, True, "int8"), (False, False, "float32")],
)
def test_the_precision_follows_the_hardware(whisper, monkeypatch, bfloat16, integers, chosen):
    module = "dsn_speech.frontends.encoder.front_end"
    monkeypatch.setattr(f"{module}.has_bfloat16", lambda on_gpu: bfloat16)
    monkeypatch.setattr(f"{module}.integers_are_fast", lambda: integers)
    assert front_end_of(whisper, encoder_precision="auto").precision == chosen
