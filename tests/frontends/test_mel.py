import librosa
import numpy as np
import pytest
import scipy.signal
import soxr
import torch
from support import RATE

from dsn_speech.core.records import Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio
from dsn_speech.frontends.mel import Mel

FRONT_END = Mel.design(FeatureSettings())
SPEECH = audio.read_samples(Source(DEMO / "test/nsh/ru_0009.opus"), RATE)[: 4 * RATE]


@pytest.mark.parametrize("kind", ["mfcc", "fbank"])
def test_features_match_librosa(kind):
    ours = Mel.design(FeatureSettings(kind=kind, normalise="none"))([SPEECH]).numpy()

    # Frame t is centred on sample 160 t + 80, so frame 1 starts at sample 40.
    emphasised = scipy.signal.lfilter([1, -0.97], 1, SPEECH)[40:]
    frames = librosa.util.frame(emphasised, frame_length=400, hop_length=160)
    window = scipy.signal.get_window("hamming", 400)[:, None]
    power = abs(np.fft.rfft((frames - frames.mean(axis=0)) * window, 512, axis=0)) ** 2
    mel = librosa.feature.melspectrogram(
        S=power, sr=RATE, n_mels=24, fmin=60, fmax=7200, htk=True, norm=None
    )
    static = np.log(mel + 1e-10)
    static = librosa.feature.mfcc(S=static, n_mfcc=13) if kind == "mfcc" else static
    slope = librosa.feature.delta(static, width=5)
    expected = np.vstack([static, slope, librosa.feature.delta(slope, width=5)]).T

    assert len(ours) == 400
    np.testing.assert_allclose(ours[5 : len(expected) - 3], expected[4:-4], atol=5e-3)


@pytest.mark.parametrize(
    ("change", "rate", "skip"),
    [
        (lambda x: x / 100, RATE, 0),
        (lambda x: x + 0.1, RATE, 0),
        (lambda x: soxr.resample(x, RATE, 44100) + 0.1, 44100, 0),
        (lambda x: np.stack([np.zeros_like(x), x], axis=1), RATE, 0),
        (lambda x: np.stack([x, -x], axis=1), RATE, 0),
        (lambda x: np.pad(x, 5 * RATE), RATE, 500),
        (
            lambda x: (
                np.pad(x, 60 * RATE) + np.random.default_rng(0).normal(0, 1e-5, len(x) + 120 * RATE)
            ),
            RATE,
            6000,
        ),
    ],
    ids=[
        "gain",
        "offset",
        "rate",
        "one channel",
        "mirrored",
        "zeros",
        "two minutes of near silence",
    ],
)
def test_what_does_not_change_the_speech_barely_changes_the_features(change, rate, skip):
    plain = FRONT_END([SPEECH])
    changed = FRONT_END.analyse(audio.Waveform(change(SPEECH), rate)).features[skip : skip + 400]
    assert ((changed - plain)[5:-5].abs().mean(dim=0) / plain.std(dim=0)).max() < 0.05


@pytest.mark.parametrize("size", [97, 16_000, 163_841, 164_242])
def test_block_size_does_not_matter(size):
    samples = np.tile(SPEECH, 3)
    torch.testing.assert_close(
        FRONT_END(np.split(samples, range(size, len(samples), size))),
        FRONT_END([samples]),
        atol=1e-4,
        rtol=0,
    )


@pytest.mark.parametrize("normalise", ["speech", "peak", "none"])
@pytest.mark.parametrize(
    ("samples", "frames"),
    [(1, 1), (80, 1), (239, 1), (240, 2), (16_000, 100), (163_920, 1025), (640_000, 4000)],
)
def test_any_length_of_digital_silence_gives_finite_frames(samples, frames, normalise):
    rows = Mel.design(FeatureSettings(normalise=normalise))([np.zeros(samples, np.float32)])
    assert rows.shape == (frames, 39)
    assert rows.isfinite().all()


def test_a_long_file_is_normalised_by_the_speech_nearby():
    other_microphone = scipy.signal.lfilter([1], [1, -0.6], SPEECH).astype(np.float32)
    rows = FRONT_END([*[SPEECH] * 15, *[other_microphone] * 15])
    # With one mean for the whole file, the first cepstrum would differ by about 4.
    assert (rows[400:800] - rows[-800:-400])[:, 1].abs().median() < 0.6
