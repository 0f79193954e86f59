import numpy as np
import pytest
from support import RATE, write_audio

from dsn_speech import load
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio
from dsn_speech.frontends.mel import Mel

A, B = (
    audio.read_samples(Source(DEMO / f"train/nsh/{name}.opus"), RATE)[: 8 * RATE]
    for name in ("ru_0001", "ru_0011")
)
TIME = np.arange(len(A)) / RATE
HUM = 3 * A.std() * np.sin(2 * np.pi * 50 * TIME)
NOISE = np.random.default_rng(0).normal(0, 1e-3, len(A))
ROOM = np.random.default_rng(1).normal(0, 0.1, 3000) * np.exp(-np.arange(3000) / 700)
FIRST_HALF = TIME < 4


def mixed(*channels):
    reader = audio.Reader(audio.Waveform(np.stack(channels, axis=1), RATE))
    return np.concatenate(list(reader)), reader.notes


@pytest.mark.parametrize(
    "channels",
    [
        (A, -A),
        (A + 0.5, 0.5 - A),
        (A + HUM, HUM - A),
        (A, np.where(FIRST_HALF, A, -A)),
        (A, -0.5 * A, -0.5 * A),
        (0 * A, A, -A),
    ],
    ids=["mirrored", "offset", "hum", "part", "three", "dead first"],
)
def test_channels_never_cancel(channels):
    mix, _ = mixed(*channels)
    for own, speech in zip(*(np.array_split(np.diff(x), 16) for x in (mix, A)), strict=True):
        assert abs(own @ speech) > 0.6 * (speech @ speech)


def test_channels_that_agree_give_their_mean():
    np.testing.assert_allclose(mixed(A, 0.5 * A + NOISE)[0], 0.75 * A + NOISE / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("left", "right", "differ"),
    [
        (A, B, True),
        (A * FIRST_HALF + 0.1 * B * ~FIRST_HALF, B * ~FIRST_HALF + 0.1 * A * FIRST_HALF, True),
        (A, A, False),
        (A, NOISE, False),
        (A, 0 * A, False),
        (A, 0.2 * np.roll(A, 40) + NOISE, False),
        (A, np.convolve(A, ROOM)[: len(A)], False),
    ],
    ids=["two talkers", "turns", "twins", "noise", "dead", "far microphone", "room"],
)
def test_different_speech_in_the_channels_is_noted(left, right, differ):
    assert ["`channel`" in note for note in mixed(left, right)[1]] == [True] * differ


def test_a_channel_is_chosen_from_1(phones, tmp_path):
    path = write_audio(tmp_path / "two.wav", np.stack([A, B], axis=1), subtype="FLOAT")
    classifier = load(phones.folder)
    for number, samples in ((1, A), (2, B)):
        np.testing.assert_array_equal(
            classifier.features(path, channel=number), classifier.features(samples, RATE)
        )
    for number, message in ((3, "has 2 channels, so it has no channel 3"), (0, "from 1")):
        with pytest.raises(DsnError, match=message):
            classifier.classify(path, channel=number)


@pytest.mark.parametrize(
    ("dtype", "scale", "middle"),
    [(np.int16, 2**15, 0), (np.int32, 2**31, 0), (np.int64, 2**15, 0), (np.uint8, 2**7, 128)],
)
def test_integer_arrays_are_scaled_as_a_file_is(dtype, scale, middle):
    floats, front_end = np.round(A * 127) / 128, Mel.design(FeatureSettings(normalise="none"))
    integers = (floats.astype(float) * scale + middle).astype(dtype)
    np.testing.assert_array_equal(
        *(
            front_end.analyse(audio.Waveform(samples, RATE)).features
            for samples in (integers, floats)
        )
    )
