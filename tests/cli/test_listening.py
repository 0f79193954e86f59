import io
import itertools
import json
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from support import RATE, in_a_row

from dsn_speech.formats.audio import live
from dsn_speech.workflows import stream


@pytest.fixture
def speech(keywords):
    """16-bit samples, and what a search finds in them."""
    pcm = (in_a_row(keywords, each=2)[0] * 30000).astype("<i2")
    events = keywords.result.model.classify(pcm, RATE, find=True).segments
    assert len(events) >= 5
    return SimpleNamespace(pcm=pcm, events=events, labels=[event.label for event in events])


class OddReads(io.BytesIO):
    def read1(self, size):
        return self.read(333)


@pytest.fixture
def piped(cli, keywords, monkeypatch):
    def call(data, *words, status=0):
        stdin = SimpleNamespace(buffer=OddReads(data), isatty=lambda: False)
        monkeypatch.setattr(sys, "stdin", stdin)
        return cli("listen", "-", "--model", keywords.folder, *words, status=status)

    return call


def labels_in(done):
    return [line.split("\t")[2] for line in done.out.splitlines()]


def test_each_line_comes_while_the_pipe_is_still_open(keywords, speech):
    words = ["listen", "-", "--rate", "16000", "--format", "json", "--model", keywords.folder]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "dsn_speech", *words], **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        sent = 0
        for event in speech.events[:2]:
            due = round((event.end + 0.6) * RATE)
            process.stdin.write(speech.pcm[sent:due].tobytes())
            process.stdin.flush()
            sent = due
            assert json.loads(process.stdout.readline()) == {
                "start": event.start,
                "end": event.end,
                "label": event.label,
                "probability": pytest.approx(event.probability, abs=1e-3),
            }
        process.stdout.close()  # As `head` would.
        _, errors = process.communicate(speech.pcm[sent:].tobytes())
        watchdog.cancel()
    assert process.returncode == 0
    (only_line,) = errors.decode().splitlines()
    assert only_line.startswith("listening to standard input for alexa, ")


def test_reads_that_end_within_a_sample_lose_nothing(piped, speech):
    assert labels_in(piped(speech.pcm.tobytes() + b"\x01", "--rate", RATE)) == speech.labels
    assert piped(speech.pcm.tobytes(), "--rate", RATE, "--threshold", 1).out == ""


def test_a_files_header_passes_only_if_it_says_the_same(piped, speech):
    def file_of(samples, kind):
        soundfile.write(file := io.BytesIO(), samples, RATE, format=kind, subtype="PCM_16")
        return file.getvalue()

    wav = file_of(speech.pcm, "WAV")
    assert labels_in(piped(wav, "--rate", RATE)) == speech.labels
    assert "at 16000 Hz, and --rate is 8000" in piped(wav, "--rate", 8000, status=1).err
    stereo = file_of(np.c_[speech.pcm, speech.pcm], "WAV")
    assert "2 channels" in piped(stereo, "--rate", RATE, status=1).err
    assert "an audio file" in piped(b"\0\0\0\x1cftypM4A " + wav, "--rate", RATE, status=1).err
    assert "an audio file" in piped(file_of(speech.pcm, "FLAC"), "--rate", RATE, status=1).err


def test_a_slow_machine_says_so_once(piped, speech, monkeypatch):
    monkeypatch.setattr(stream, "perf_counter", itertools.count(step=0.05).__next__)
    done = piped(speech.pcm.tobytes(), "--rate", RATE)
    assert done.err.count("falling behind") == 1
    assert labels_in(done) == speech.labels


def test_wrong_use_is_explained(cli, piped, keywords):
    assert "--rate 16000" in piped(b"", status=1).err
    assert "is empty" in piped(b"", "--rate", RATE, status=1).err
    assert "--rate is 0" in piped(b"", "--rate", 0, status=1).err
    assert "--find" in cli("listen", "a.wav", "--model", keywords.folder, status=1).err
    assert "a model of clips" in cli("listen", "--model", "english", status=1).err


def sounddevice_with(pcm, monkeypatch):
    """A stand-in, whose one microphone gives all of `pcm` at once and is then unplugged."""

    class Recorder:
        def __init__(self, rate, block, device, *, channels, dtype, callback):
            assert (rate, channels, dtype) == (RATE, 1, "int16")
            for part in np.split(pcm, range(block, len(pcm), block)):
                callback(part.data, len(part), None, SimpleNamespace(input_overflow=False))

        def __enter__(self):
            return self

        def __exit__(self, *error):
            return False

    def query_devices(device, kind):
        if device is not None:
            raise ValueError(f"No input device matching {device!r}")
        return {"name": "desk", "default_samplerate": float(RATE)}

    library = SimpleNamespace(
        RawInputStream=Recorder, query_devices=query_devices, PortAudioError=ConnectionError
    )
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    monkeypatch.setattr(live, "_SILENT_DEVICE_SECONDS", 0.01)


def test_a_microphone_that_runs_far_ahead_loses_sound_and_says_so(
    cli, keywords, speech, monkeypatch
):
    sounddevice_with(speech.pcm, monkeypatch)
    done = cli("listen", "--model", keywords.folder, status=1)
    assert labels_in(done) == [event.label for event in speech.events if event.end < 9.5]
    for message in ("listening to desk for alexa, ", "lost some sound", "has stopped giving"):
        assert message in done.err


def test_a_missing_microphone_or_library_is_explained(cli, keywords, speech, monkeypatch):
    sounddevice_with(speech.pcm, monkeypatch)
    words = ["listen", "--model", keywords.folder]
    assert "no microphone could be opened" in cli(*words, "--microphone", "usb", status=1).err
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert '".[listen]"' in cli(*words, status=1).err
