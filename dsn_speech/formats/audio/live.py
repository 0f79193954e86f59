"""Sound as it arrives, in chunks of 16-bit mono samples: from a pipe, or from a microphone."""

import queue
import struct
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any

import numpy as np

from dsn_speech.core.errors import DsnError

_BYTES_AT_ONCE = 1 << 14
_WAV_HEADER = struct.Struct("<4s4x8s4xHHI6xH")
_OTHER_FILES = (b"fLaC", b"OggS", b"ID3", b"NIST", b"FORM", b"\x1aE\xdf\xa3", b".snd")
_BLOCK_SECONDS = 0.02
# So much sound waits for a slow machine. What comes on top of that is dropped.
_WAITING_SECONDS = 10
_SILENT_DEVICE_SECONDS = 5


def piped_chunks(pipe: BufferedReader, rate: int) -> Iterator[np.ndarray]:
    """Little-endian samples, as soon as any have come. A read may end within a sample."""
    held = pipe.read(_WAV_HEADER.size)
    _require_plain_samples(held, rate)
    while True:
        whole = len(held) // 2
        yield np.frombuffer(held, "<i2", whole)
        if not (more := pipe.read1(_BYTES_AT_ONCE)):
            return
        held = held[2 * whole :] + more


def _require_plain_samples(start: bytes, rate: int) -> None:
    """Recorders put a WAV header first. If it says what we expect, it passes as a faint click."""
    cure = "Pipe 16-bit mono samples, or search a file with `classify()` and `find`."
    if not start:
        raise DsnError(f"standard input is empty. {cure}")
    if start.startswith(_OTHER_FILES) or start[4:8] == b"ftyp":
        raise DsnError(f"standard input is an audio file, not plain samples. {cure}")
    if len(start) == _WAV_HEADER.size:
        magic, kind, _, channels, own_rate, bits = _WAV_HEADER.unpack(start)
        if (magic, kind) == (b"RIFF", b"WAVEfmt ") and (channels, own_rate, bits) != (1, rate, 16):
            layout = "mono" if channels == 1 else f"{channels} channels"
            raise DsnError(
                f"standard input is WAV in {bits} bits, {layout}, at {own_rate} Hz, and `rate` is "
                f"{rate}. {cure}"
            )


class Microphone:
    """`name` is a number or part of a name from `python -m sounddevice`, or "" for the default."""

    def __init__(self, name: str, rate: int | None):
        self._library = library = _sounddevice()
        self._device = int(name) if name.isdecimal() else name or None
        try:
            about = library.query_devices(self._device, "input")
        except (ValueError, library.PortAudioError) as error:
            raise _unusable(error) from None
        self.name: str = about["name"]
        self.rate = rate or round(about["default_samplerate"])

    def chunks(self, on_loss: Callable[[], None]) -> Iterator[np.ndarray]:
        """Without end. `on_loss` is called when sound has been dropped since the last chunk."""
        waiting: queue.Queue[bytes] = queue.Queue(round(_WAITING_SECONDS / _BLOCK_SECONDS))
        is_lost = False

        def receive(data: Any, frames: int, time: Any, status: Any) -> None:
            nonlocal is_lost
            is_lost = is_lost or status.input_overflow or waiting.full()
            if not waiting.full():
                waiting.put_nowait(bytes(data))

        block = round(_BLOCK_SECONDS * self.rate)
        try:
            with self._library.RawInputStream(
                self.rate, block, self._device, channels=1, dtype="int16", callback=receive
            ):
                while True:
                    yield np.frombuffer(waiting.get(timeout=_SILENT_DEVICE_SECONDS), np.int16)
                    if is_lost:
                        is_lost = False
                        on_loss()
        except self._library.PortAudioError as error:
            raise _unusable(error) from None
        except queue.Empty:
            raise DsnError("the microphone has stopped giving sound. Connect it again.") from None


def _sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError:
        raise DsnError(
            "the microphone needs sounddevice. In the clone of dsn-speech, run "
            'pip install ".[listen]". Or pipe samples in, after a dash.'
        ) from None
    except OSError:
        raise DsnError(
            "the microphone needs the PortAudio library. On Debian or Ubuntu, install "
            "libportaudio2. Or pipe samples in, after a dash."
        ) from None
    return sounddevice


def _unusable(error: Exception) -> DsnError:
    return DsnError(
        f"no microphone could be opened ({error}). List them with python -m sounddevice, and "
        "choose one with `microphone`. Or pipe samples in, after a dash."
    )
