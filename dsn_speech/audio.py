"""Reading audio of any rate and channel count as mono blocks, and refusing damaged files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from dsn_speech import limits
from dsn_speech.errors import DsnError
from dsn_speech.records import Source
from dsn_speech.truncation import is_cut_short

SUFFIXES = frozenset(
    [".wav", ".wave", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".m4a", ".aif", ".aiff", ".au"]
)
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Waveform:
    """Samples in memory, as (samples,) or (samples, channels)."""

    samples: np.ndarray
    rate: int


@dataclass(frozen=True)
class AudioInfo:
    rate: int
    samples: int

    @property
    def duration(self) -> float:
        return self.samples / self.rate


def probe(audio: Source | Waveform) -> AudioInfo:
    """Rate and length of the whole recording, from its header."""
    if isinstance(audio, Waveform):
        if audio.samples.ndim not in (1, 2) or max(audio.samples.shape[1:], default=0) > 64:
            raise DsnError(
                f"audio has shape {audio.samples.shape}. Pass (samples,) or (samples, channels)."
            )
        return _checked(AudioInfo(audio.rate, len(audio.samples)), None)
    if _is_m4a(audio.path):
        return _checked(_m4a_info(audio.path), audio.path)
    with _open(audio.path) as file:
        return _checked(AudioInfo(file.samplerate, file.frames), audio.path)


def _checked(info: AudioInfo, path: Path | None) -> AudioInfo:
    lowest, highest = limits.SAMPLE_RATES
    if not lowest <= info.rate <= highest:
        raise DsnError(
            f"has a sample rate of {info.rate} Hz. Resample it to between {lowest} and {highest}.",
            path,
        )
    if info.samples <= 0:
        raise DsnError("holds no samples. Record or export it again.", path)
    if info.samples >= 1 << 62:  # libsndfile's answer when it cannot find the end.
        raise _cut_short(path)
    if info.duration > limits.AUDIO_HOURS * 3600:
        raise DsnError(f"is over the limit of {limits.AUDIO_HOURS} hours. Split it.", path)
    return info


def _cut_short(path: Path | None) -> DsnError:
    return DsnError("is cut short or damaged. Copy or export it again.", path)


def _header(path: Path) -> bytes:
    if path.is_dir():
        raise DsnError("is a folder. Give one recording.", path)
    if not path.is_file():
        raise DsnError("no such file. Check the path.", path)
    with path.open("rb") as file:
        return file.read(4096)


def _is_m4a(path: Path) -> bool:
    return _header(path)[4:8] == b"ftyp"


def _open(path: Path) -> soundfile.SoundFile:
    header = _header(path)
    if header.startswith(b"NIST_1A") and b"embedded-short" in header[:1024]:
        raise DsnError(
            "is SPHERE compressed with shorten, which is not read. "
            "Convert it with: sph2pipe -f wav IN.sph OUT.wav",
            path,
        )
    if is_cut_short(path, header):
        raise _cut_short(path)
    try:
        return soundfile.SoundFile(path if os.name == "nt" else os.fsencode(path))
    except (soundfile.SoundFileError, TypeError):
        raise DsnError(
            "is not audio that can be read. Export it as WAV, FLAC, Ogg or MP3.", path
        ) from None


def read_blocks(audio: Source | Waveform) -> Iterator[np.ndarray]:
    """Mono float32 blocks at the recording's own rate."""
    path, channel = (audio.path, audio.channel) if isinstance(audio, Source) else (None, None)
    empty = True
    for block in _channel_blocks(audio):
        if not np.isfinite(block).all():
            raise DsnError("holds NaN or infinite samples. Export it again from its source.", path)
        if len(block):
            empty = False
            if channel is None and block.shape[1] > 1:
                yield _mix(block)
            else:
                yield np.ascontiguousarray(block[:, min(channel or 0, block.shape[1] - 1)])
    if empty:
        raise DsnError("holds no samples in the span to read. Check the file and its times.", path)


def _mix(block: np.ndarray) -> np.ndarray:
    """The mean of the channels. One that mirrors the loudest is flipped, lest they cancel."""
    products = block.T @ block
    power = products.diagonal()
    mirrored = products[power.argmax()] < -0.5 * np.sqrt(power) * np.sqrt(power.max())
    return block @ (np.where(mirrored, -1, 1) / len(power)).astype(np.float32)


def _channel_blocks(audio: Source | Waveform) -> Iterator[np.ndarray]:
    info = probe(audio)
    if isinstance(audio, Waveform):
        samples = audio.samples.reshape(info.samples, -1)
        for start in range(0, len(samples), _BLOCK):
            yield samples[start : start + _BLOCK].astype(np.float32)
        return
    start = round(audio.start * info.rate)
    stop = info.samples if audio.end is None else min(info.samples, round(audio.end * info.rate))
    if _is_m4a(audio.path):
        yield from _m4a_blocks(audio.path, start, stop)
        return
    with _open(audio.path) as file:
        try:
            if start:
                file.seek(start)
            while start < stop:
                size = min(_BLOCK // file.channels, stop - start)
                block = file.read(size, dtype="float32", always_2d=True)
                yield block
                start += size
                if len(block) < size:
                    if file.format == "MP3":  # Its header only estimates the length.
                        return
                    raise _cut_short(audio.path)
        except soundfile.SoundFileError:
            raise _cut_short(audio.path) from None


def _m4a_info(path: Path) -> AudioInfo:
    try:
        import av
    except ImportError:
        raise DsnError(
            "is M4A, which needs the m4a extra. Install its decoder with: pip install av", path
        ) from None
    try:
        with av.open(str(path.absolute()), format="mp4") as container:
            stream = container.streams.audio[0]
            seconds = (stream.duration or 0) * (stream.time_base or 0)
            return AudioInfo(stream.rate, round(seconds * stream.rate))
    except (av.FFmpegError, IndexError):
        raise _cut_short(path) from None


def _m4a_blocks(path: Path, start: int, stop: int) -> Iterator[np.ndarray]:
    import av

    try:
        with av.open(str(path.absolute()), format="mp4") as container:
            rate, to_float = container.streams.audio[0].rate, av.AudioResampler(format="fltp")
            if start > rate:  # The decoder needs a run-up.
                container.seek((start - rate) * av.time_base // rate)
            place = None
            for frame in container.decode(audio=0):
                place = round((frame.time or 0) * rate) if place is None else place
                for block in (out.to_ndarray().T for out in to_float.resample(frame)):
                    yield block[max(start - place, 0) : max(stop - place, 0)]
                    place += len(block)
                if place >= stop:
                    return
    except av.FFmpegError:
        raise _cut_short(path) from None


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
    return np.concatenate(list(resample(read_blocks(audio), probe(audio).rate, rate)))


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder` in a fixed order, following links and skipping hidden files."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "__MACOSX")
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES
