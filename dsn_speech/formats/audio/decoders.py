"""Decoding one part of a file: libsndfile where it is exact and can seek, FFmpeg for the rest."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError
from dsn_speech.formats.audio.containers import Part, cut_short

# (sample rate, float32 samples as (samples, channels))
RawBlock = tuple[int, np.ndarray]

BLOCK_SIZE = 1 << 20
_BIG_ENDIAN = ("AIFF", "AU", "CAF")
# FFmpeg also knows playlists, which would open other files or URLs. Only these are allowed.
_FORMATS = (
    "aac,ac3,aiff,amr,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"
)
# In other formats FFmpeg's duration is a guess from the bit rate.
_STATE_THEIR_DURATION = ("flv", "matroska", "mov", "wv")
_KEEP_TIMESTAMPS = ("matroska", "mov")
_LONGEST_JITTER = 0.1
# Streams without a container carry tags and joins between their frames, which cost a frame each.
_BARE_STREAMS = ("aac", "mp3")
_MOST_LOST_SECONDS = 1.0
_TAG_BYTES = 2048
# In a pause, a phone's AMR encoder writes frames this small, which FFmpeg does not decode.
_AMR_PAUSE_BYTES = 6
_AMR_FRAME_SECONDS = 0.02


def require_within_limits(rate: int, seconds: float, path: Path | None) -> None:
    lowest, highest = limits.SAMPLE_RATES
    if not lowest <= rate <= highest:
        raise DsnError(
            f"has a sample rate of {rate} Hz. Resample it to between {lowest} and {highest}.", path
        )
    if seconds > limits.AUDIO_HOURS * 3600:
        raise DsnError(f"is over the limit of {limits.AUDIO_HOURS} hours. Split it.", path)


def finite(samples: np.ndarray, path: Path | None) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise DsnError("holds NaN or infinite samples. Export it again from its source.", path)
    return samples


class _Slice(io.RawIOBase):
    """Bytes [start, stop) of a file, as a file of their own."""

    def __init__(self, path: Path, start: int, stop: int):
        self._file = path.open("rb")
        self._start = start
        self._size = stop - start
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._place, os.SEEK_END: self._size}[whence]
        self._place = min(max(origin + offset, 0), self._size)
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._place)
        count = self._file.readinto(memoryview(buffer)[: self._size - self._place])
        self._place += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


@contextmanager
def sound_file(path: Path, part: Part) -> Iterator[soundfile.SoundFile | None]:
    """The part as libsndfile reads it, or None if it is one for FFmpeg."""
    with ExitStack() as opened:
        try:
            file = _open_sound_file(path, part, opened)
        except (soundfile.SoundFileError, TypeError, ValueError):
            file = None
        if file is not None:
            if file.frames >= 1 << 62:  # libsndfile's answer when it cannot find the end.
                raise cut_short(path)
            require_within_limits(file.samplerate, file.frames / file.samplerate, path)
        yield file


def _open_sound_file(path: Path, part: Part, opened: ExitStack) -> soundfile.SoundFile | None:
    if part.kind in ("mp3", "container"):
        return None
    source: Any = path if os.name == "nt" else os.fsencode(path)
    if (part.start, part.stop) != (0, path.stat().st_size):
        source = opened.enter_context(_Slice(path, part.start, part.stop))
    file = opened.enter_context(soundfile.SoundFile(source))
    if file.subtype.startswith("MPEG"):  # It guesses their length.
        return None
    if part.unfinished is None:
        return file
    usual_order = "BIG" if file.format in _BIG_ENDIAN else "LITTLE"
    bare = soundfile.SoundFile(
        opened.enter_context(_Slice(path, part.unfinished.start, part.unfinished.stop)),
        format="RAW",
        subtype=file.subtype,
        endian=usual_order if file.endian == "FILE" else file.endian,
        samplerate=file.samplerate,
        channels=file.channels,
    )
    return opened.enter_context(bare)


def sound_file_blocks(
    file: soundfile.SoundFile, path: Path, start: int, stop: int
) -> Iterator[RawBlock]:
    try:
        if 0 < start < stop:
            file.seek(start)
        while start < stop:
            size = min(BLOCK_SIZE // file.channels, stop - start)
            if file.subtype == "PCM_16":  # numpy converts these faster, to the same values.
                block = file.read(size, dtype="int16", always_2d=True).astype(np.float32)
                block *= 2**-15
            else:
                block = finite(file.read(size, dtype="float32", always_2d=True), path)
            if len(block) < size:
                raise cut_short(path)
            yield file.samplerate, block
            start += size
    except soundfile.SoundFileError:
        raise cut_short(path) from None


@contextmanager
def _container(path: Path, part: Part) -> Iterator[Any]:
    import av

    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    with _Slice(path, part.start, part.stop) as file:
        if part.unfinished is not None and file.read(12).endswith(b"WAVE"):
            options["ignore_length"] = "1"  # PyAV warns of it for any other container.
        file.seek(0)
        try:
            with av.open(
                file,
                "r",
                format="mp3" if part.kind == "mp3" else None,
                container_options=options,
            ) as container:
                yield container
        except av.FFmpegError:
            if part.kind != "unknown":
                raise cut_short(path) from None
            raise DsnError(
                "is not audio that can be read. Export it as WAV, FLAC, Ogg or MP3.", path
            ) from None


def has_sound_track(path: Path, part: Part) -> bool:
    """False for a picture or a silent film in a container that could hold sound."""
    with _container(path, part) as container:
        return bool(container.streams.audio)


def ffmpeg_blocks(path: Path, part: Part, notes: list[str]) -> Iterator[RawBlock]:
    """The first sound track, to its last frame. What was mended on the way is added to `notes`."""
    import av

    with _container(path, part) as container:
        if not container.streams.audio:
            raise DsnError("has no sound track. Give a recording with one.", path)
        if (tracks := len(container.streams.audio)) > 1:
            notes.append(f"only the first of its {tracks} sound tracks is read")
        converter = None
        form = None
        for frame, missing in _frames(container, path, part, notes):
            rate = frame.rate
            channels = frame.layout.nb_channels
            if missing or form != (rate, channels, frame.format.name):
                yield from _converted(converter, None, path)
                require_within_limits(rate, missing, path)
                for left in range(round(missing * rate), 0, -BLOCK_SIZE):
                    yield rate, np.zeros((min(left, BLOCK_SIZE), channels), np.float32)
                form = rate, channels, frame.format.name
                converter = av.AudioResampler(format="flt", frame_size=BLOCK_SIZE // 8)
            frame.pts = None
            yield from _converted(converter, frame, path)
        yield from _converted(converter, None, path)


def _converted(converter: Any, frame: Any, path: Path) -> Iterator[RawBlock]:
    """The long float frames that are ready once `frame` is added. None flushes."""
    for ready in converter.resample(frame) if converter else ():
        yield ready.rate, finite(ready.to_ndarray(), path).reshape(ready.samples, -1)


def _frames(
    container: Any, path: Path, part: Part, notes: list[str]
) -> Iterator[tuple[Any, float]]:
    """Each frame, with the seconds that are missing before it, so that later times stay right."""
    import av

    kind = container.format.name.partition(",")[0]
    # A film's sound may begin after its picture.
    expected = None if container.start_time is None else container.start_time / av.time_base
    lost = 0
    last_seconds = 0.0
    all_missing = 0.0
    unread = part.stop - part.start
    is_amr = container.streams.audio[0].codec_context.name.startswith("amr")
    for packet in _sound_packets(container, path, part.promised):
        is_pause = is_amr and 0 < packet.size <= _AMR_PAUSE_BYTES
        try:
            frames = [_amr_silence(packet)] if is_pause else packet.decode()
        except av.FFmpegError:
            lost += 1  # At either end of a stream, this is half a frame or a tag.
            continue
        unread -= packet.size
        for frame in frames:
            missing = lost * last_seconds
            if missing and (kind not in _BARE_STREAMS or all_missing > _MOST_LOST_SECONDS):
                raise cut_short(path)
            lost = 0
            last_seconds = frame.samples / frame.rate
            if kind in _KEEP_TIMESTAMPS and frame.time is not None:
                if expected is not None and frame.time - expected > _LONGEST_JITTER:
                    missing = frame.time - expected
                expected = frame.time + last_seconds
            all_missing += missing
            yield frame, missing
    if lost * last_seconds > _MOST_LOST_SECONDS and kind not in _BARE_STREAMS:
        raise cut_short(path)
    if kind in _BARE_STREAMS and unread > _TAG_BYTES:
        notes.append(f"{unread / 1000:.0f} kB of it are tags or damaged sound, and were skipped")
    if all_missing:
        notes.append(f"{all_missing:.2f} s of its sound are missing, and are read as silence")


def _amr_silence(packet: Any) -> Any:
    import av

    codec = packet.stream.codec_context
    silence = np.zeros((1, round(_AMR_FRAME_SECONDS * codec.sample_rate)), np.float32)
    frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
    frame.rate = codec.sample_rate
    frame.pts = packet.pts
    frame.time_base = packet.time_base
    return frame


def _sound_packets(container: Any, path: Path, promised: int) -> Iterator[Any]:
    """The first sound track's: at least `promised`. Some track must last as the header states."""
    import av

    track = container.streams.audio[0]
    stated = 0.0
    if container.format.name.partition(",")[0] in _STATE_THEIR_DURATION:
        stated = (container.duration or 0) / av.time_base
    require_within_limits(limits.SAMPLE_RATES[0], stated, path)
    last_packets = {}
    for packet in container.demux():
        if packet.pts is not None:
            last_packets[packet.stream_index] = packet
        if packet.stream is track:
            if packet.size:
                promised -= 1
            yield packet
    ends = [(p.pts + (p.duration or 0)) * p.time_base for p in last_packets.values()]
    if promised > 0 or max(ends, default=0) < 0.98 * stated - 0.5:
        raise cut_short(path)
