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
from dsn_speech.core.features import Features, computed
from dsn_speech.core.files import file_digest
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Segment, Source, Utterance, frame_at
from dsn_speech.core.settings import AugmentSettings
from dsn_speech.core.threads import ahead
from dsn_speech.formats.audio import Waveform, read_samples
from dsn_speech.frontends.augmentation import draw_timing
from dsn_speech.frontends.cache import FeatureCache, cache_key
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.scenes import Scene, scenes_for

NO_COPIES = AugmentSettings()


@dataclass(frozen=True)
class Example:
    """An utterance as a network sees it: the original, or perturbed copy number `copy`.

    An original's features begin at frame `first` of its source. In a copy, time t of the
    utterance falls at lead + t / speed. A copy in a `scene` has the timing of that.
    """

    utterance: Utterance
    copy: int = 0
    speed: float = 1.0
    lead: float = 0.0
    first: int = 0
    scene: Scene | None = None

    def retimed(self, segments: Iterable[Segment]) -> list[Segment]:
        if self.scene:
            return self.scene.placed(segments)
        if not self.copy:
            return list(segments)

        def moved(time: float) -> float:
            return self.lead + (time - self.utterance.start) / self.speed

        return [Segment(moved(s.start), moved(s.end), s.label) for s in segments]


@dataclass(frozen=True)
class FeatureSet:
    """All the originals, then each round of copies, and last those in scenes.

    Attributes:
        rows: (frames, values), with the examples end to end, in float32 or float16.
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
    """An example's features, which are some `frames` of what `analyse` gives.

    The utterances of a source share one `analyse`, which takes `seconds` of audio.
    """

    example: Example
    key: str
    analyse: Callable[[], Features]
    seconds: float
    frames: slice

    def among(self, features: Features) -> Features:
        own = features[self.frames]
        return own if len(own) else features[-1:]


def compute_features(
    utterances: Sequence[Utterance],
    front_end: FrontEnd,
    augment: AugmentSettings = NO_COPIES,
    progress: Progress = QUIET,
    to_copy: Callable[[Utterance], Utterance] = lambda utterance: utterance,
) -> FeatureSet:
    """Only what the cache lacks is computed. Copies are of the part that `to_copy` gives."""
    digests = {path: file_digest(path) for path in dict.fromkeys(u.source.path for u in utterances)}
    pieces: list[_Piece] = []
    for source, own in groupby(utterances, key=lambda u: u.source):
        pieces += _originals(list(own), digests[source.path], front_end)
    for copy in range(1, augment.copies + 1):
        parts = map(to_copy, utterances)
        pieces += [_copy(u, copy, digests[u.source.path], front_end, augment) for u in parts]
    for u, scene in scenes_for(utterances, augment):
        pieces.append(_in_scene(u, scene, digests[u.source.path], front_end))
    progress.begin("features", len(pieces))
    rows, lengths = _end_to_end(_frames_of_examples(pieces, front_end, progress))
    return FeatureSet([piece.example for piece in pieces], rows, lengths, digests, front_end.hop)


def _frames_of_examples(
    pieces: Sequence[_Piece], front_end: FrontEnd, progress: Progress
) -> Iterator[tuple[Example, np.ndarray]]:
    stored = FeatureCache(piece.key for piece in pieces)
    cached = {piece.key for piece in pieces if stored.has(piece.key)}
    missing = [piece for piece in pieces if piece.key not in cached]

    def kept(piece: _Piece, features: np.ndarray) -> np.ndarray:
        if front_end.fingerprint:
            stored.store(piece.key, features)
        return features

    with closing(_fresh(missing)) as fresh:
        for piece in pieces:
            features = stored.load(piece.key) if piece.key in cached else kept(piece, next(fresh))
            if features is None:  # Its file was damaged, or another job has deleted it.
                features = kept(piece, *_fresh([piece]))
            yield piece.example, features
            progress.step()


def _fresh(pieces: Sequence[_Piece]) -> Generator[np.ndarray, None, None]:
    """Always in a pool of threads, since their number would change the last bits of a feature."""
    groups = [list(own) for _, own in groupby(pieces, key=lambda piece: piece.analyse)]
    with closing(ahead(lambda own: own[0].analyse(), groups, lambda own: own[0].seconds)) as wholes:
        pairs = zip(groups, wholes, strict=True)
        for features in computed(piece.among(whole) for own, whole in pairs for piece in own):
            yield features.numpy()


def _originals(utterances: list[Utterance], digest: str, front_end: FrontEnd) -> Iterator[_Piece]:
    """They are cut from the features of all of their source, as `classify` would see them."""
    source = utterances[0].source

    def analyse() -> Features:
        return front_end.analyse(source).features

    for u in utterances:
        frames = slice(frame_at(u.start, front_end.hop), frame_at(u.end, front_end.hop) + 1)
        key = cache_key(front_end.fingerprint, _audio_key(source, digest), frames)
        yield _Piece(Example(u, first=frames.start), key, analyse, utterances[-1].end, frames)


def _copy(
    utterance: Utterance, copy: int, digest: str, front_end: FrontEnd, augment: AugmentSettings
) -> _Piece:
    span = _span(utterance.source, utterance.start, utterance.end)
    # A copy depends on the audio alone, not on its name or its place in the corpus.
    seed = [copy, int(digest[:16], 16), round(1000 * span.start)]
    speed, lead = draw_timing(augment, np.random.default_rng(seed))
    return _Piece(
        example=Example(utterance, copy, speed, lead),
        key=cache_key(front_end.fingerprint, _audio_key(span, digest), _changes(augment), copy),
        analyse=lambda: front_end.perturbed(span, augment, np.random.default_rng(seed)),
        seconds=utterance.end - utterance.start,
        frames=slice(None),
    )


def _in_scene(utterance: Utterance, scene: Scene, digest: str, front_end: FrontEnd) -> _Piece:
    span = _span(utterance.source, scene.start, scene.end)
    rate = front_end.settings.sample_rate

    def analyse() -> Features:
        rng = np.random.default_rng([int(digest[:16], 16), round(1000 * scene.snr)])
        samples = scene.samples(read_samples(span, rate), rate, rng)
        return front_end.analyse(Waveform(samples, rate)).features

    key = cache_key(front_end.fingerprint, _audio_key(span, digest), scene)
    return _Piece(Example(utterance, 1, scene=scene), key, analyse, scene.seconds, slice(None))


def _span(source: Source, start: float, end: float) -> Source:
    return replace(source, start=source.start + start, end=source.start + end)


def _audio_key(source: Source, digest: str) -> tuple[object, ...]:
    return digest, float(source.start), source.end and float(source.end), source.channel


@cache
def _changes(augment: AugmentSettings) -> str:
    """What is done to a copy, which does not depend on how many there are."""
    return repr(replace(augment, copies=0, pauses=0, repeats=0))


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
        mapped = np.memmap(file, rows.dtype, mode="r+", shape=(sum(lengths), width))
    return torch.from_numpy(mapped), lengths
