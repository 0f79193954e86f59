"""What recordings are stored as: audio, or features that were computed elsewhere."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import file_digest
from dsn_speech.core.records import Source
from dsn_speech.formats import audio
from dsn_speech.formats.matrices import read_matrix

ENERGY_HOP = 0.01


@dataclass(frozen=True)
class Extent:
    """`rate` is what a .phn file's times count. Features have no audio, and so no `source`."""

    rate: int
    duration: float
    source: Source | None = None


class Medium(ABC):
    """All that reading a corpus needs to know of its recordings. The front end supplies one."""

    has_audio: ClassVar[bool] = True

    @abstractmethod
    def is_recording(self, path: Path) -> bool: ...

    @abstractmethod
    def extent(self, source: Source) -> Extent: ...

    @abstractmethod
    def notes_on(self, source: Source) -> Sequence[str]:
        """What a user should know of how this recording is read."""

    @abstractmethod
    def energy(self, source: Source) -> np.ndarray | None:
        """The mean square of each ENERGY_HOP seconds, if that can be known."""

    @abstractmethod
    def fingerprints(self, sources: Sequence[Source]) -> np.ndarray | None:
        """(sources, FINGERPRINT_SIZE), which tell the same samples in another file, if any can."""

    @abstractmethod
    def identities(self, sources: Sequence[Source]) -> Mapping[Source, Hashable]:
        """For each whole recording, something that is equal just for its copies."""

    @abstractmethod
    def matches(self, sources: Sequence[Source], known: np.ndarray) -> dict[Source, list[int]]:
        """For whole recordings, the rows of the `known` fingerprints that have their samples."""

    @abstractmethod
    def require_audio(self, purpose: str) -> None:
        """Refuse a `purpose`, such as "augmentation", that needs the samples themselves."""


class AudioFiles(Medium):
    def is_recording(self, path: Path) -> bool:
        return audio.is_audio(path)

    def extent(self, source: Source) -> Extent:
        info = audio.probe(source)
        return Extent(info.rate, info.duration, source)

    def notes_on(self, source: Source) -> Sequence[str]:
        return audio.notes_on(source)

    def energy(self, source: Source) -> np.ndarray:
        rate = 16000
        size = round(ENERGY_HOP * rate)
        reader = audio.Reader(source)
        parts = []
        pending = np.empty(0, np.float32)
        for block in audio.resample(reader, reader.rate, rate):
            pending = np.concatenate([pending, block])
            whole = len(pending) // size * size
            parts.append(pending[:whole].reshape(-1, size).var(axis=1))
            pending = pending[whole:]
        return np.concatenate([*parts, np.zeros(2)])

    def fingerprints(self, sources: Sequence[Source]) -> np.ndarray:
        return audio.fingerprints(sources)

    def identities(self, sources: Sequence[Source]) -> Mapping[Source, Hashable]:
        # Only recordings of the same length need comparing, so most are never decoded.
        lengths = {source: audio.probe(source).samples for source in sources}
        counts = Counter(lengths.values())
        suspects = [source for source in sources if counts[lengths[source]] > 1]
        known = audio.fingerprints(suspects)
        identities = {source: source for source in sources}
        for source, same in zip(suspects, audio.same_audio(known, known), strict=True):
            identities[source] = identities[suspects[same[0]]]
        return identities

    def matches(self, sources: Sequence[Source], known: np.ndarray) -> dict[Source, list[int]]:
        lengths = set(known[:, 0].tolist())
        suspects = [source for source in sources if audio.probe(source).samples in lengths]
        found = audio.same_audio(audio.fingerprints(suspects), known)
        return dict(zip(suspects, found, strict=True))

    def require_audio(self, purpose: str) -> None:
        pass


AUDIO = AudioFiles()


@dataclass(frozen=True)
class FeatureFiles(Medium):
    """.npy files with a row every `hop` seconds, whose .phn files count samples at `rate`."""

    has_audio: ClassVar[bool] = False

    rate: int
    hop: float

    def is_recording(self, path: Path) -> bool:
        return path.suffix.lower() == ".npy"

    def extent(self, source: Source) -> Extent:
        return Extent(self.rate, len(read_matrix(source.path)) * self.hop)

    def notes_on(self, source: Source) -> Sequence[str]:
        return ()

    def energy(self, source: Source) -> None:
        return None

    def fingerprints(self, sources: Sequence[Source]) -> None:
        return None

    def identities(self, sources: Sequence[Source]) -> Mapping[Source, Hashable]:
        return {source: file_digest(source.path) for source in sources}

    def matches(self, sources: Sequence[Source], known: np.ndarray) -> dict[Source, list[int]]:
        return {}

    def require_audio(self, purpose: str) -> None:
        raise DsnError(
            f"{purpose} needs audio, which your own features lack. They need task = 'phones' "
            "and augment.copies = 0."
        )
