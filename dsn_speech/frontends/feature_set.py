"""The features of a set of utterances and their perturbed copies, end to end in one mapped file."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.cache_folder import cache_folder, scratch_file
from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import file_digest
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Segment, Source, Utterance, frame_at
from dsn_speech.core.settings import AugmentSettings
from dsn_speech.core.threads import ahead
from dsn_speech.frontends.augmentation import draw_timing
from dsn_speech.frontends.cache import FeatureCache, cache_key
from dsn_speech.frontends.front_end import FrontEnd

NO_COPIES = AugmentSettings()


@dataclass(frozen=True)
class Example:
    """An utterance as a network sees it: the original, or perturbed copy number `copy`.

    An original's features begin at frame `first` of its source. In a copy, time t of the
    utterance falls at lead + t / speed.
    """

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
class FeatureSet:
    """All the originals, then each round of copies.

    Attributes:
        rows: (frames, values), with the examples end to end.
        lengths: Each example's frames.
        digests: The SHA-256 of each recording's file.
    """

    examples: list[Example]
    rows: Tensor
    lengths: list[int]
    digests: dict[Path, str]
    hop: float

    @property
    def utterances(self) -> list[Utterance]:
        return [example.utterance for example in self.examples if not example.copy]

    def by_example(self) -> Sequence[Tensor]:
        """Each example's features, as (frames, values)."""
        return self.rows.split(self.lengths)

    def first(self, count: int) -> "FeatureSet":
        lengths = self.lengths[:count]
        rows = self.rows[: sum(lengths)]
        return replace(self, examples=self.examples[:count], rows=rows, lengths=lengths)


@dataclass(frozen=True)
class _Piece:
    """What is computed and cached as one: a whole source, or a perturbed copy of an utterance."""

    examples: list[Example]
    key: str
    seconds: float
    compute: Callable[[], np.ndarray]


def compute_features(
    utterances: Sequence[Utterance],
    front_end: FrontEnd,
    augment: AugmentSettings = NO_COPIES,
    progress: Progress = QUIET,
) -> FeatureSet:
    """Only what the cache lacks is computed."""
    digests = {path: file_digest(path) for path in dict.fromkeys(u.source.path for u in utterances)}
    pieces = [
        _whole_source(list(own), digests[source.path], front_end)
        for source, own in groupby(utterances, key=lambda u: u.source)
    ]
    for copy in range(1, augment.copies + 1):
        pieces += [_copy(u, copy, digests[u.source.path], front_end, augment) for u in utterances]
    progress.begin("features", len(pieces))
    rows, lengths = _end_to_end(_frames_of_examples(pieces, front_end, progress))
    examples = [example for piece in pieces for example in piece.examples]
    return FeatureSet(examples, rows, lengths, digests, front_end.hop)


def _frames_of_examples(
    pieces: Sequence[_Piece], front_end: FrontEnd, progress: Progress
) -> Iterator[tuple[Example, np.ndarray]]:
    """Pieces are computed on every core. Cached ones are read here, where threads only slow it."""
    stored = FeatureCache(piece.key for piece in pieces)

    def features_of(piece: _Piece) -> np.ndarray:
        return stored.get(piece.key, piece.compute) if front_end.fingerprint else piece.compute()

    def computed(missing: Sequence[_Piece]) -> Generator[np.ndarray, None, None]:
        # Always in the pool, since the number of threads changes the last bits of a feature.
        return ahead(features_of, missing, lambda piece: piece.seconds)

    cached = {piece.key for piece in pieces if stored.has(piece.key)}
    with closing(computed([piece for piece in pieces if piece.key not in cached])) as fresh:
        for piece in pieces:
            features = stored.load(piece.key) if piece.key in cached else next(fresh)
            if features is None:  # Its file was damaged, or another job has deleted it.
                (features,) = computed([piece])
            for example in piece.examples:
                yield example, _own_frames(example, features, front_end.hop)
            progress.step()


def _whole_source(utterances: list[Utterance], digest: str, front_end: FrontEnd) -> _Piece:
    """Its utterances are cut from the features of all of it, as `classify` would see them."""
    source = utterances[0].source
    return _Piece(
        examples=[Example(u, first=frame_at(u.start, front_end.hop)) for u in utterances],
        key=cache_key(front_end.fingerprint, _audio_key(source, digest)),
        seconds=utterances[-1].end,
        compute=lambda: front_end.analyse(source).features.numpy(),
    )


def _copy(
    utterance: Utterance, copy: int, digest: str, front_end: FrontEnd, augment: AugmentSettings
) -> _Piece:
    offset = utterance.source.start
    span = replace(utterance.source, start=offset + utterance.start, end=offset + utterance.end)
    # A copy depends on the audio alone, not on its name or its place in the corpus.
    seed = [copy, int(digest[:16], 16), round(1000 * span.start)]
    speed, lead = draw_timing(augment, np.random.default_rng(seed))
    return _Piece(
        examples=[Example(utterance, copy, speed, lead)],
        key=cache_key(front_end.fingerprint, _audio_key(span, digest), _changes(augment), copy),
        seconds=utterance.end - utterance.start,
        compute=lambda: front_end.perturbed(span, augment, np.random.default_rng(seed)),
    )


def _audio_key(source: Source, digest: str) -> tuple[object, ...]:
    return digest, float(source.start), source.end and float(source.end), source.channel


@cache
def _changes(augment: AugmentSettings) -> str:
    """What is done to a copy, which does not depend on how many there are."""
    return repr(replace(augment, copies=0))


def _own_frames(example: Example, features: np.ndarray, hop: float) -> np.ndarray:
    if example.copy:
        return features
    frames = features[example.first : frame_at(example.utterance.end, hop) + 1]
    return frames if len(frames) else features[-1:]


def _end_to_end(parts: Iterable[tuple[Example, np.ndarray]]) -> tuple[Tensor, list[int]]:
    """All the rows, mapped from a file that goes when they do, and each part's number of them."""
    lengths = []
    width = 0
    with scratch_file(cache_folder()) as file:
        for example, rows in parts:
            width = width or rows.shape[1]
            if rows.shape[1] != width:
                cause = f"has {rows.shape[1]} values a frame, but earlier files have {width}."
                path = example.utterance.source.path
                raise DsnError(f"{cause} Save each as (frames, values).", path)
            file.write(np.ascontiguousarray(rows).data)
            lengths.append(len(rows))
        file.flush()
        # Mapped as shared: a private mapping of a file larger than memory is refused.
        mapped = np.memmap(file, np.float32, mode="r+", shape=(sum(lengths), width))
    return torch.from_numpy(mapped), lengths
