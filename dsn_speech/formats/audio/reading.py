"""One pass over a recording, as mono blocks at one rate."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import soxr

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source
from dsn_speech.formats.audio import decoders
from dsn_speech.formats.audio.channels import Levels, Mixer
from dsn_speech.formats.audio.containers import Version, find_parts, version_of
from dsn_speech.formats.audio.decoders import BLOCK_SIZE, RawBlock

DIFFERENT_SPEECH = (
    "its channels hold different speech, which is mixed into one. Choose one with `channel`"
)
_MOST_CHANNELS = 64


class NoChannelError(DsnError):
    """A recording lacks the channel that was asked for."""


@dataclass(frozen=True)
class Waveform:
    """Samples in memory, as (samples,) or (samples, channels). `channel` counts from 0."""

    samples: np.ndarray
    rate: int
    channel: int | None = None


class Reader:
    """Iterating gives mono float32 blocks at `rate`, the recording's own.

    After the last block, `samples` is the length that was decoded and `notes` is complete. If
    several channels were mixed, `levels` has the loudness of each.
    """

    def __init__(self, audio: Source | Waveform):
        self.notes: list[str] = []
        self.samples = 0
        self.levels: Levels | None = None
        self._channel = audio.channel
        self.path = audio.path if isinstance(audio, Source) else None
        blocks = self._file_blocks(audio) if isinstance(audio, Source) else _array_blocks(audio)
        if (first := next(blocks, None)) is None:
            is_span = isinstance(audio, Source) and audio.is_span
            raise DsnError(
                "holds no samples in the span to read. Check the file and its times."
                if is_span
                else "holds no samples. Record or export it again.",
                self.path,
            )
        self.rate = first[0]
        self.channels = first[1].shape[1]
        self._blocks = chain([first], blocks)

    @property
    def duration(self) -> float:
        return self.samples / self.rate

    def __iter__(self) -> Iterator[np.ndarray]:
        # Joined files may differ in rate and channels. They all take the rate of the first.
        for (rate, channels), run in groupby(self._blocks, lambda b: (b[0], b[1].shape[1])):
            mono = self._mono((block for _, block in run), rate, channels)
            for block in resample(mono, rate, self.rate):
                self.samples += len(block)
                decoders.require_within_limits(self.rate, self.duration, self.path)
                if len(block):
                    yield block

    def _mono(self, blocks: Iterable[np.ndarray], rate: int, channels: int) -> Iterator[np.ndarray]:
        require_channel(self._channel, channels, self.path)
        mixer = Mixer(rate, channels) if self._channel is None and channels > 1 else None
        for block in blocks:
            yield mixer.mix(block) if mixer else np.ascontiguousarray(block[:, self._channel or 0])
        if mixer:
            self.levels = mixer.levels()
            if self.levels.hold_different_speech() and DIFFERENT_SPEECH not in self.notes:
                self.notes.append(DIFFERENT_SPEECH)

    def _file_blocks(self, source: Source) -> Iterator[RawBlock]:
        parts = find_parts(source.path)
        if any(part.unfinished is not None for part in parts):
            self.notes.append("its header was never finished, so it is read to the end of the file")
        for part in parts:
            with decoders.sound_file(source.path, part) as file:
                if source.is_span and (file is None or len(parts) > 1):
                    rate, samples = _decoded(source.path, source.channel, version_of(source.path))
                    self._channel = None  # It has been chosen already.
                    yield from _array_blocks(Waveform(samples[_span(source, rate)], rate))
                    return
                if file is None:
                    yield from decoders.ffmpeg_blocks(source.path, part, self.notes)
                else:
                    start, stop, _ = _span(source, file.samplerate).indices(file.frames)
                    yield from decoders.sound_file_blocks(file, source.path, start, stop)


def require_channel(channel: int | None, channels: int, path: Path | None) -> None:
    if channel is not None and not 0 <= channel < channels:
        has = "is mono" if channels == 1 else f"has {channels} channels"
        raise NoChannelError(f"{has}, so it has no channel {channel + 1}. Choose another.", path)


def _span(source: Source, rate: int) -> slice:
    stop = None if source.end is None else round(source.end * rate)
    return slice(round(source.start * rate), stop)


@lru_cache(maxsize=8)
def _decoded(path: Path, channel: int | None, version: Version) -> tuple[int, np.ndarray]:
    """A whole recording, mapped from a temporary file.

    Seeking in compressed audio is not exact, and decoding up to each of many spans is quadratic.
    """
    reader = Reader(Source(path, channel=channel))
    with tempfile.TemporaryFile() as file:
        for block in reader:
            file.write(block.tobytes())
        file.flush()
        return reader.rate, np.memmap(file, np.float32, mode="r")


def _array_blocks(audio: Waveform) -> Iterator[RawBlock]:
    samples = audio.samples
    if samples.ndim not in (1, 2) or not 0 < max(samples.shape[1:], default=1) <= _MOST_CHANNELS:
        raise DsnError(f"audio has shape {samples.shape}. Pass (samples,) or (samples, channels).")
    decoders.require_within_limits(audio.rate, len(samples) / max(audio.rate, 1), None)
    middle, full_scale = _integer_range(samples)
    for start in range(0, len(samples), BLOCK_SIZE):
        block = samples[start : start + BLOCK_SIZE].astype(np.float32)
        if full_scale != 1:
            block -= middle
            block /= full_scale
        yield audio.rate, decoders.finite(block, None).reshape(len(block), -1)


def _integer_range(samples: np.ndarray) -> tuple[int, int]:
    """(silence, full scale), by which integers become the same floats as from a WAV file."""
    if samples.dtype.kind not in "iu":
        return 0, 1
    bits = 8 * samples.itemsize
    if bits == 64:  # No audio is stored so. These are a list's integers, of 16 bits if they fit.
        return 0, 1 << (15 if abs(samples).max(initial=0) <= 1 << 15 else 31)
    return 1 << bits - 1 if samples.dtype.kind == "u" else 0, 1 << bits - 1


def resample(blocks: Iterable[np.ndarray], rate: float, target: float) -> Iterator[np.ndarray]:
    if rate == target:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, target, 1)
    offset = None
    for block in blocks:
        # The resampler takes the signal to start from zero, so a DC offset would click.
        offset = block.mean() if offset is None else offset
        yield stream.resample_chunk(block - offset)
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)


def read_samples(audio: Source | Waveform, rate: float) -> np.ndarray:
    """The whole of a short recording, as mono float32 at `rate`."""
    reader = Reader(audio)
    return np.concatenate(list(resample(reader, reader.rate, rate)))
