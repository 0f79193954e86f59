import numpy as np
from support import RATE, write_audio

from dsn_speech.core.records import Source
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio
from dsn_speech.formats.audio.identity import fingerprint

ORIGINAL = Source(DEMO / "test/nsh/ru_0009.opus")
SAMPLES = audio.read_samples(ORIGINAL, RATE)


def test_the_same_samples_are_recognised_in_any_lossless_file_and_no_others_are(tmp_path):
    rng = np.random.default_rng(0)
    dither = rng.triangular(-1, 0, 1, len(SAMPLES)) / 2**15
    same = [
        write_audio(tmp_path / "float.wav", SAMPLES, subtype="FLOAT"),
        write_audio(tmp_path / "24.flac", SAMPLES, subtype="PCM_24"),
        write_audio(tmp_path / "dithered.aiff", SAMPLES + dither),
        write_audio(tmp_path / "twins.wav", np.stack([SAMPLES] * 2, axis=1)),
    ]
    others = [
        write_audio(tmp_path / "reversed.wav", SAMPLES[::-1]),
        write_audio(tmp_path / "noisy.wav", SAMPLES + rng.normal(0, 1e-3, len(SAMPLES))),
        write_audio(tmp_path / "shorter.wav", SAMPLES[:-1]),
    ]
    known = audio.fingerprints([Source(path) for path in same + others])
    assert audio.same_audio(audio.fingerprints([ORIGINAL]), known) == [[0, 1, 2, 3]]


def test_faint_recordings_are_told_apart():
    faint = np.random.default_rng(0).normal(0, 1e-6, (50, RATE)).astype(np.float32)
    found = np.array([fingerprint([samples]) for samples in faint])
    assert audio.same_audio(found, found) == [[n] for n in range(50)]


def test_fingerprints_never_change_since_models_store_them():
    samples = np.sin(np.arange(20000.0) ** 2).astype(np.float32)
    for blocks in ([samples], np.split(samples, [1, 9000])):
        np.testing.assert_allclose(
            fingerprint(blocks)[:4], [20000.0, -0.6292, -0.4454, -0.6729], atol=1e-4
        )
