"""Finding each recording once."""

from collections.abc import Iterable
from pathlib import Path

from dsn_speech.corpora.findings import Log
from dsn_speech.formats import audio

_PREFERRED = (".wav", ".flac", ".sph")


def bare(path: Path) -> Path:
    """`path` without its extension, or without both in a converted twin such as SA1.WAV.wav."""
    stem = path.with_suffix("")
    return stem.with_suffix("") if audio.has_audio_suffix(stem) else stem


def distinct(files: Iterable[Path], log: Log) -> list[Path]:
    """One file for each recording that is stored in several formats."""
    kept: dict[Path, Path] = {}
    ranks = {suffix: rank for rank, suffix in enumerate(_PREFERRED)}
    for path in sorted(
        files, key=lambda p: (ranks.get(p.suffix.lower(), len(ranks)), len(p.name), p)
    ):
        if kept.setdefault(bare(path), path) != path:
            log.count("twins in another format were skipped", str(path))
    return sorted(kept.values())
