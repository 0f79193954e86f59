"""What a whole recording is like. The answers are kept, since they may cost a full decoding."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from os import cpu_count
from pathlib import Path

import numpy as np

from dsn_speech.core.records import Source
from dsn_speech.formats.audio import decoders
from dsn_speech.formats.audio.containers import Version, find_parts, version_of
from dsn_speech.formats.audio.identity import FINGERPRINT_SIZE, fingerprint
from dsn_speech.formats.audio.reading import Reader, require_channel

_REMEMBERED = 1 << 17


@dataclass(frozen=True, slots=True)
class AudioInfo:
    rate: int
    samples: int
    channels: int

    @property
    def duration(self) -> float:
        return self.samples / self.rate


@dataclass(frozen=True, slots=True)
class AudioSummary:
    info: AudioInfo
    notes: tuple[str, ...]
    fingerprint: np.ndarray


def summarise(source: Source) -> AudioSummary:
    """Decode the whole recording, or its chosen channel, whatever span `source` has."""
    return _summary(source.path, source.channel, version_of(source.path))


@lru_cache(maxsize=_REMEMBERED)
def _summary(path: Path, channel: int | None, version: Version) -> AudioSummary:
    reader = Reader(Source(path, channel=channel))
    found = fingerprint(reader)
    info = AudioInfo(reader.rate, reader.samples, reader.channels)
    return AudioSummary(info, tuple(reader.notes), found)


@lru_cache(maxsize=_REMEMBERED)
def _exact_header(path: Path, version: Version) -> AudioInfo | None:
    """None unless the header tells all that decoding would."""
    part, *others = find_parts(path)
    if others or part.unfinished is not None:
        return None
    with decoders.sound_file(path, part) as file:
        if file is None or not file.frames:
            return None
        return AudioInfo(file.samplerate, file.frames, file.channels)


def probe(source: Source) -> AudioInfo:
    """The whole recording's rate and length: from its header if that is exact, else decoded."""
    info = _exact_header(source.path, version_of(source.path)) or summarise(source).info
    require_channel(source.channel, info.channels, source.path)
    return info


def notes_on(source: Source) -> tuple[str, ...]:
    """What a user should know of how this recording is read."""
    info = _exact_header(source.path, version_of(source.path))
    if info and (info.channels == 1 or source.channel is not None):
        return ()
    return summarise(source).notes


def fingerprints(sources: Sequence[Source]) -> np.ndarray:
    """(sources, FINGERPRINT_SIZE), each of the whole recording, decoded on every core."""
    distinct = list(dict.fromkeys(source.whole for source in sources))
    with ThreadPoolExecutor(min(cpu_count() or 1, 16)) as pool:
        summaries = dict(zip(distinct, pool.map(summarise, distinct), strict=True))
    found = [summaries[source.whole].fingerprint for source in sources]
    return np.array(found).reshape(-1, FINGERPRINT_SIZE)
