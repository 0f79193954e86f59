"""Finding each recording once, and its length."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.formats import audio

_PREFERRED = (".wav", ".flac", ".sph")


@dataclass(frozen=True)
class Extent:
    """`rate` is what a .phn file's times count. Features have no audio, and so no `source`."""

    rate: int
    duration: float
    source: Source | None = None


def bare(path: Path) -> Path:
    """`path` without its extension, or without both in a converted twin such as SA1.WAV.wav."""
    stem = path.with_suffix("")
    return stem.with_suffix("") if audio.has_audio_suffix(stem) else stem


def distinct(files: Iterable[Path], corpus: Corpus) -> list[Path]:
    """One file for each recording that is stored in several formats."""
    kept: dict[Path, Path] = {}
    ranks = {suffix: rank for rank, suffix in enumerate(_PREFERRED)}
    for path in sorted(
        files, key=lambda p: (ranks.get(p.suffix.lower(), len(ranks)), len(p.name), p)
    ):
        if kept.setdefault(bare(path), path) != path:
            corpus.left_out["twins in another format were skipped"].append(str(path))
    return sorted(kept.values())


def extent(source: Source, features: FeatureSettings) -> Extent:
    if features.kind == "npy":
        return Extent(features.sample_rate, len(read_matrix(source.path)) * features.hop)
    info = audio.probe(source)
    return Extent(info.rate, info.duration, source)


def is_matrix(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def read_matrix(path: Path) -> np.ndarray:
    """A researcher's own features, mapped and never unpickled."""
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError):
        matrix = None
    if matrix is None or matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size:
        raise DsnError(
            "is not a (frames, values) array of numbers. Write one with numpy.save.", path
        )
    return matrix
