import re

import av
import numpy as np
import pytest
from support import RATE, shared, write_audio

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source
from dsn_speech.formats import audio

TONE = (0.5 * np.sin(np.arange(3 * RATE) / 9)).astype(np.float32)


def read(path, **span):
    return np.concatenate(list(audio.Reader(Source(path, **span))))


@pytest.mark.parametrize(
    ("name", "container", "subtype"),
    [
        ("a.WAV", "NIST", "PCM_16"),
        ("a.sph", "WAV", "PCM_16"),
        ("a.wav", "WAV", "PCM_U8"),
        ("a.wav", "WAV", "PCM_24"),
        ("a.wav", "WAV", "PCM_32"),
        ("ä b.wav", "WAV", "FLOAT"),
        ("a.flac", "FLAC", "PCM_16"),
    ],
)
def test_audio_is_read_by_content(tmp_path, name, container, subtype):
    path = write_audio(tmp_path / name, TONE, format=container, subtype=subtype)
    np.testing.assert_allclose(read(path), TONE, atol=0.01)
    np.testing.assert_allclose(read(path, start=1, end=1.5), TONE[RATE : RATE * 3 // 2], atol=0.01)


@pytest.mark.parametrize("container", ["WAV", "NIST", "FLAC", "OGG", "AIFF", "RF64"])
def test_a_file_cut_short_is_named(tmp_path, container):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    path = write_audio(tmp_path / "cut.wav", noise, format=container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DsnError, match=r"cut\.wav: is cut short"):
        read(path)


def test_bad_audio_is_named(tmp_path, monkeypatch):
    (tmp_path / "text.wav").write_text("not audio")
    write_audio(tmp_path / "empty.wav", np.zeros(0))
    write_audio(tmp_path / "nan.wav", np.array([0, np.nan]), subtype="FLOAT")
    write_audio(tmp_path / "long.wav", TONE)
    monkeypatch.setattr("dsn_speech.core.limits.AUDIO_HOURS", 1 / 3600)
    causes = {
        "text": "is not audio",
        "empty": "holds no samples",
        "nan": "holds NaN",
        "gone": "no such file",
        "long": "is over the limit",
    }
    for name, cause in causes.items():
        with pytest.raises(DsnError, match=f"{name}.wav: {cause}"):
            read(tmp_path / f"{name}.wav")


def test_every_sample_file_reads_as_its_source_says():
    folder, checked = shared("formats"), 0
    for row in (folder / "SOURCES.tsv").read_text(encoding="utf-8").splitlines():
        name, *_, expected = row.split("\t")
        if not (match := re.search(r"(\d+) Hz, \d ch, (\d+) samples", expected)):
            continue
        checked += 1
        if "shorten" in expected:
            with pytest.raises(DsnError, match="sph2pipe -f wav"):
                read(folder / name)
            continue
        assert audio.probe(Source(folder / name)).rate == int(match[1]), name
        lowest = (
            44100 if name.endswith("full.m4a") else int(match[2])
        )  # Decoders may trim AAC's priming.
        assert lowest <= len(read(folder / name)) <= int(match[2]), name
    assert checked > 30
    for twins in (
        ("sph2pipe_123_2alaw.sph", "pydrobert_123_2alaw.wav"),
        ("lhotse_stereo.sph", "lhotse_stereo.wav"),
    ):
        np.testing.assert_array_equal(*(read(folder / "audio" / name) for name in twins))


def test_a_span_of_m4a(tmp_path):
    with av.open(tmp_path / "a.m4a", "w") as container:
        stream = container.add_stream("aac", rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(TONE[None], format="fltp", layout="mono")
        frame.rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    np.testing.assert_allclose(
        read(tmp_path / "a.m4a", start=2, end=2.5), TONE[2 * RATE : RATE * 5 // 2], atol=0.05
    )
