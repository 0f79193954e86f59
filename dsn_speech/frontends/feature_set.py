"""Features of a set of utterances, computed once and mapped from a cache file.

A file holds float32 rows, then each utterance's row count, then (utterances, width, CRC-32).
Its name is a hash of the audio's content, the front end and the perturbation.
"""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from dsn_speech.core.cache_folder import cache_folder, writing_to_cache
from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import atomic, sweep
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Segment, Source, Utterance, frame_at
from dsn_speech.core.settings import AugmentSettings
from dsn_speech.core.threads import ahead
from dsn_speech.corpora.corpus import file_digest
from dsn_speech.corpora.recordings import read_matrix
from dsn_speech.formats import audio
from dsn_speech.frontends.augmentation import change_voice, draw_timing, perturb
from dsn_speech.frontends.mel import Excerpt, FrontEnd
from dsn_speech.tasks.targets import frame_targets
from dsn_speech.training.frames import Frames

# Raise this whenever the same settings would give other features.
_VERSION = 2
_TRAILER = struct.Struct("<qqq")
_EXCERPT_SECONDS = (0.4, 4.0)
NO_COPIES = AugmentSettings()


@dataclass(frozen=True)
class Take:
    """An utterance, whose rows begin at frame `first` of its source, or a perturbed copy of it."""

    utterance: Utterance
    copy: int = 0
    speed: float = 1.0
    lead: float = 0.0
    first: int = 0

    def retimed(self, segment: Segment) -> Segment:
        if not self.copy:
            return segment
        start, end = (
            self.lead + (time - self.utterance.start) / self.speed
            for time in (segment.start, segment.end)
        )
        return Segment(start, end, segment.label)


@dataclass(frozen=True)
class Featured:
    """`takes` name the utterances of `frames`: all the originals, then each round of copies."""

    frames: Frames
    takes: list[Take]
    digests: dict[Path, str]
    hop: float

    def with_targets(
        self, segments: Iterable[Sequence[Segment]], labels: Sequence[str], states: int
    ) -> Frames:
        """`segments` holds each take's labels, in that take's own time."""
        numbers = {label: number for number, label in enumerate(labels)}
        targets = [
            frame_targets(own, numbers, states, hop=self.hop, first=take.first, count=count)
            for take, own, count in zip(self.takes, segments, self.frames.lengths, strict=True)
        ]
        return replace(self.frames, targets=torch.from_numpy(np.concatenate(targets)))


def compute(source: Source | audio.Waveform, front_end: FrontEnd) -> torch.Tensor:
    """One recording's features, on the CPU."""
    if front_end.settings.kind != "npy":
        return compute_from(audio.Reader(source), front_end)
    if not isinstance(source, Source):
        raise DsnError("this model reads its own features, not audio. Give it a .npy file.")
    rows = torch.from_numpy(np.array(read_matrix(source.path), np.float32, order="C"))
    return _finite(rows, source.path)


def compute_from(reader: audio.Reader, front_end: FrontEnd) -> torch.Tensor:
    """The features of all that `reader` decodes, on the CPU."""
    rows = front_end(audio.resample(reader, reader.rate, front_end.settings.sample_rate))
    return _finite(rows.cpu(), reader.path)


def _finite(rows: torch.Tensor, path: Path | None) -> torch.Tensor:
    if not rows.isfinite().all():
        raise DsnError("holds NaN, infinite or huge values. Write it again.", path)
    return rows


def featurise(
    utterances: Sequence[Utterance],
    front_end: FrontEnd,
    augment: AugmentSettings = NO_COPIES,
    progress: Progress = QUIET,
) -> Featured:
    hop = front_end.settings.hop
    digests = {path: file_digest(path) for path in dict.fromkeys(u.source.path for u in utterances)}
    takes = [Take(u, first=frame_at(u.start, hop)) for u in utterances]
    for copy in range(1, augment.copies + 1):
        takes += [Take(u, copy, *draw_timing(augment, _dice(u, digests, copy))) for u in utterances]
    spans = [(_identity(u.source, digests), u.start, u.end) for u in utterances]
    recipe = (_VERSION, asdict(front_end.settings), augment.copies and asdict(augment), spans)
    path = cache_folder() / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}.features"
    sweep(path.parent)
    if (frames := _read(path, len(takes))) is None:
        with writing_to_cache(path.parent):
            _write(path, _rows(takes, digests, front_end, augment, progress))
        if (frames := _read(path, len(takes))) is None:
            raise DsnError(
                "cannot be read back. Set DSN_SPEECH_CACHE to a folder on a sound disk.", path
            )
    return Featured(
        replace(frames, copies=augment.copies + 1, scratch=path.parent), takes, digests, hop
    )


def _identity(source: Source, digests: dict[Path, str]) -> tuple[object, ...]:
    return digests[source.path], source.start, source.end, source.channel


def _dice(utterance: Utterance, digests: dict[Path, str], copy: int) -> np.random.Generator:
    """A copy depends on the audio alone, not on its name or its place in the corpus."""
    start = round(1000 * (utterance.source.start + utterance.start))
    return np.random.default_rng([copy, int(digests[utterance.source.path][:16], 16), start])


def _rows(
    takes: list[Take],
    digests: dict[Path, str],
    front_end: FrontEnd,
    augment: AugmentSettings,
    progress: Progress,
) -> Iterator[np.ndarray]:
    rate, hop = front_end.settings.sample_rate, front_end.settings.hop

    def work(group: list[Take]) -> list[np.ndarray]:
        """A source's originals are cut from its features, as `classify` would see them."""
        u, copy = group[0].utterance, group[0].copy
        if not copy:
            rows = compute(u.source, front_end).numpy()
            parts = [rows[t.first : frame_at(t.utterance.end, hop) + 1] for t in group]
            return [part if len(part) else rows[-1:] for part in parts]
        stretch = replace(u.source, start=u.source.start + u.start, end=u.source.start + u.end)
        dice = _dice(u, digests, copy)
        samples = perturb(audio.read_samples(stretch, rate), rate, augment, dice)
        excerpt = Excerpt(dice.random(), float(np.exp(dice.uniform(*np.log(_EXCERPT_SECONDS)))))
        rows = (
            front_end([samples], excerpt if dice.random() < augment.excerpt else None).cpu().numpy()
        )
        if augment.voice:
            rows = change_voice(rows, front_end.settings.deltas, augment.voice, dice)
        return [rows]

    def seconds(group: list[Take]) -> float:
        return group[-1].utterance.end - group[0].utterance.start * bool(group[0].copy)

    originals = groupby((take for take in takes if not take.copy), key=lambda t: t.utterance.source)
    groups = [list(group) for _, group in originals] + [[take] for take in takes if take.copy]
    progress.begin("features", len(groups))
    width = None
    for group, future in zip(groups, ahead(work, groups, seconds), strict=True):
        for rows in future.result():
            width = width or rows.shape[1]
            if rows.shape[1] != width:
                cause = f"has {rows.shape[1]} values a frame, but earlier files have {width}."
                raise DsnError(
                    f"{cause} Save each as (frames, values).", group[0].utterance.source.path
                )
            yield rows
        progress.step()


def _write(path: Path, parts: Iterator[np.ndarray]) -> None:
    lengths, width, checksum = [], 0, 0
    with atomic(path) as file:
        for rows in parts:
            data, width = rows.tobytes(), rows.shape[1]
            file.write(data)
            lengths.append(len(rows))
            checksum = zlib.crc32(data, checksum)
        data = np.array(lengths, "<i8").tobytes()
        file.write(data + _TRAILER.pack(len(lengths), width, zlib.crc32(data, checksum)))


def _read(path: Path, count: int) -> Frames | None:
    """None if the file is missing or damaged."""
    if not path.exists() or (size := path.stat().st_size - _TRAILER.size) <= 8 * count:
        return None
    with path.open("rb") as file:
        checksum = 0
        for start in range(0, size, 1 << 20):
            checksum = zlib.crc32(file.read(min(1 << 20, size - start)), checksum)
        stored, width, expected = _TRAILER.unpack(file.read())
        file.seek(size - 8 * count)
        lengths = np.frombuffer(file.read(8 * count), "<i8").tolist()
        if (stored, expected, size) != (count, checksum, 4 * width * sum(lengths) + 8 * count):
            return None
    # Mapped as shared: a private mapping of a file larger than memory is refused.
    rows = np.memmap(path, np.float32, mode="r+", shape=(sum(lengths), width))
    return Frames.of(torch.from_numpy(rows), lengths)
