"""Recordings as browsers, phones, pipes and recorders leave them: read whole, or refused."""

import io
import struct
from itertools import permutations

import av
import numpy as np
import pytest
import soundfile
from support import RATE, sentence

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source
from dsn_speech.formats import audio

SPEECH = sentence(np.random.default_rng(0), words=6)[0]
SECONDS = len(SPEECH) / RATE


class Pipe(io.RawIOBase):
    """A file in which a writer cannot go back to its header."""

    def __init__(self):
        self.data = b""

    def writable(self):
        return True

    def write(self, data):
        self.data += bytes(data)
        return len(data)


def by_ffmpeg(container, codec, *, piped=False, gap_at=None, rate=RATE, **options):
    file = Pipe() if piped else io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        stream.codec_context.bit_rate = 48000
        frame = av.AudioFrame.from_ndarray(SPEECH[None], format="fltp", layout="mono")
        frame.rate, frame.pts = RATE, 0
        for packet in [*stream.encode(frame), *stream.encode(None)]:
            if gap_at is None or not 0 <= packet.pts * packet.time_base - gap_at < 1:
                output.mux(packet)
    return file.data if piped else file.getvalue()


def by_libsndfile(container, subtype=None, samples=SPEECH, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=container)
    return file.getvalue()


def with_chunk(wav, size):
    """As a field recorder writes it, with `size` bytes of metadata before the samples."""
    chunk = b"bext" + struct.pack("<I", size) + bytes(size)
    return b"RIFF" + struct.pack("<I", len(wav) - 8 + len(chunk)) + b"WAVE" + chunk + wav[12:]


PROMISING = {
    **{
        name: lambda name=name: by_libsndfile(name)
        for name in ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG")
    },
    "broadcast wav": lambda: with_chunk(by_libsndfile("WAV"), 9000),
    "opus": lambda: by_libsndfile("OGG", "OPUS"),
    "mp3": lambda: by_ffmpeg("mp3", "libmp3lame"),
    "mp4": lambda: by_ffmpeg("mp4", "aac"),
    "webm": lambda: by_ffmpeg("webm", "libopus"),
    "wma": lambda: by_ffmpeg("asf", "wmav2"),
    "avi": lambda: by_ffmpeg("avi", "pcm_s16le"),
}
STREAMED = {
    **{
        f"piped {container}": lambda pair=(container, codec): by_ffmpeg(*pair, piped=True)
        for container, codec in (
            ("wav", "pcm_s16le"),
            ("aiff", "pcm_s16be"),
            ("au", "pcm_s16be"),
            ("caf", "pcm_s16be"),
            ("flac", "flac"),
            ("mp3", "libmp3lame"),
            ("adts", "aac"),
            ("webm", "libopus"),
        )
    },
    "fragmented mp4": lambda: by_ffmpeg("mp4", "aac", piped=True, movflags="empty_moov"),
}
EVERY = PROMISING | STREAMED


@pytest.fixture
def saved(tmp_path):
    def save(data, **span):
        (tmp_path / "take.wav").write_bytes(data)
        return Source(tmp_path / "take.wav", **span)

    return save


@pytest.mark.parametrize("name", ["mp4", "webm"])
def test_a_tag_that_is_not_utf_8_does_no_harm(saved, name):
    data = EVERY[name]()
    clean = audio.read_samples(saved(data), RATE)
    assert b"Lavf" in data
    in_latin_1 = audio.read_samples(saved(data.replace(b"Lavf", b"L\xe4vf")), RATE)
    np.testing.assert_array_equal(in_latin_1, clean)


def loudness(samples):
    return samples[: len(samples) // 800 * 800].reshape(-1, 800).std(axis=1)


@pytest.mark.parametrize("name", EVERY)
def test_a_recording_is_read_whole_whatever_its_name(saved, name):
    source = saved(EVERY[name]())
    samples = audio.read_samples(source, RATE)
    # A lossy stream keeps the encoder's delay and padding, unless a header says to trim them.
    assert -0.07 < len(samples) / RATE - SECONDS < 0.15
    assert audio.probe(source).duration == pytest.approx(len(samples) / RATE, abs=1e-3)
    assert loudness(samples).mean() == pytest.approx(loudness(SPEECH).mean(), rel=0.1)


@pytest.mark.parametrize("name", EVERY)
def test_joined_files_are_read_to_the_end_of_the_last(saved, name):
    data = EVERY[name]()
    one = audio.probe(saved(data)).duration
    assert audio.probe(saved(data * 3)).duration == pytest.approx(3 * one, abs=0.02)


@pytest.mark.parametrize(
    ("first", "second"), list(permutations(["WAV", "OGG", "mp3", "mp4", "webm"], 2))
)
def test_joined_files_may_differ_in_format(saved, first, second):
    duration = audio.probe(saved(EVERY[first]() + EVERY[second]())).duration
    assert duration == pytest.approx(2 * SECONDS, abs=0.2)


def test_what_follows_an_mp3s_frames_is_counted(saved):
    assert "9 kB of it are tags" in audio.notes_on(saved(EVERY["mp3"]() + b"x" * 8800))[0]


def test_an_mp3_that_was_trimmed_without_encoding_is_whole(saved):
    data = bytearray(EVERY["mp3"]())
    delay_and_padding = data.index(b"Info") + 141
    data[delay_and_padding : delay_and_padding + 3] = (4095 << 12 | 1000).to_bytes(3)
    assert 3000 < len(SPEECH) - audio.probe(saved(data)).samples < 5000


def test_the_pauses_of_a_phones_amr_are_silence(saved):
    speech, pause = (b"\x3c" + bytes(range(31))) * 25, b"\x44" + bytes(5) + b"\x7c" * 49
    samples = audio.read_samples(saved(b"#!AMR\n" + speech + pause + speech), 8000)
    assert [part.any() for part in samples.reshape(4, 4000)] == [True, False, False, True]


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_sound_that_begins_after_the_picture_keeps_the_films_times(saved, container):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        picture = output.add_stream("mpeg4", rate=5, width=32, height=32)
        sound = output.add_stream("aac", rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(SPEECH[None], format="fltp", layout="mono")
        frame.rate, frame.pts = RATE, RATE
        output.mux([*picture.encode(av.VideoFrame(32, 32)), *picture.encode(None)])
        output.mux([*sound.encode(frame), *sound.encode(None)])
    levels, expected = loudness(audio.read_samples(saved(file.getvalue()), RATE)), loudness(SPEECH)
    np.testing.assert_allclose(levels[20:][: len(expected)], expected, atol=0.03)


@pytest.mark.parametrize("container", ["WAV", "FLAC", "OGG"])
def test_joined_files_may_differ_in_rate_and_channels(saved, container):
    stereo = np.stack([SPEECH[::2]] * 2, axis=1)
    source = saved(by_libsndfile(container) + by_libsndfile(container, None, stereo, RATE // 2))
    assert audio.probe(source).duration == pytest.approx(2 * SECONDS, abs=1e-3)


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize("name", PROMISING)
def test_a_file_shorter_than_its_header_promises_is_refused(saved, name, share):
    data = PROMISING[name]()
    with pytest.raises(DsnError, match=r"take\.wav: is cut short"):
        audio.summarise(saved(data[: int(share * len(data))]))


@pytest.mark.parametrize("size", [0, 16000, 0x7FFF0000, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
@pytest.mark.parametrize("tags", [b"", b"LIST\4\0\0\0INFO"])
def test_an_unfinished_wav_header_hides_no_samples(saved, size, tags):
    wav = by_libsndfile("WAV")
    outer = struct.pack("<I", min(size + 36, 0xFFFFFFFF))
    source = saved(b"RIFF" + outer + wav[8:40] + struct.pack("<I", size) + wav[44:] + tags)
    np.testing.assert_allclose(audio.read_samples(source, RATE), SPEECH, atol=1e-4)
    assert "never finished" in audio.notes_on(source)[0]


@pytest.mark.parametrize(
    "tail", [b"LIST" + struct.pack("<I", 5000) + b"x" * 5000, bytes(4096), b"ID3" + b"x" * 5000]
)
def test_metadata_after_the_samples_is_not_sound(saved, tail):
    source = saved(by_libsndfile("WAV") + tail)
    assert (audio.probe(source).samples, audio.notes_on(source)) == (len(SPEECH), ())


def test_a_gap_in_a_stream_keeps_later_times_right(saved):
    source = saved(by_ffmpeg("webm", "libopus", gap_at=1))
    levels = loudness(audio.read_samples(source, RATE))
    assert levels[22:38].max() < 1e-3
    np.testing.assert_allclose(levels[45:], loudness(SPEECH)[45:], atol=0.06)
    assert "1.00 s of its sound are missing" in audio.notes_on(source)[0]


@pytest.mark.parametrize("name", ["piped mp3", "webm", "piped flac"])
def test_a_span_of_compressed_audio_is_that_part_of_the_whole(saved, name):
    whole = saved(EVERY[name]() * 2)
    rate = audio.probe(whole).rate
    span = audio.read_samples(Source(whole.path, 3, 7), rate)
    np.testing.assert_array_equal(span, audio.read_samples(whole, rate)[3 * rate : 7 * rate])


def test_a_playlist_opens_no_other_file(saved, tmp_path):
    (tmp_path / "other.flac").write_bytes(by_libsndfile("FLAC"))
    with pytest.raises(DsnError, match="is not audio"):
        audio.probe(saved(b"ffconcat version 1.0\nfile other.flac\n"))


def test_a_folders_recordings_are_found_by_content(tmp_path):
    files = {"a.mp4": EVERY["mp4"](), "blob": EVERY["webm"](), "b.dat": EVERY["WAV"]()}
    files |= {"notes.txt": b"ID3 tags", "photo.heic": b"\0\0\0\x10ftypheic\0\0\0\0", "x.png": b""}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    found = [path.name for path in audio.walk(tmp_path) if audio.is_audio(path)]
    assert found == ["a.mp4", "b.dat", "blob"]
