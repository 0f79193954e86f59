"""Finding the recordings in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.audio.containers import find_parts, looks_like_audio
from dsn_speech.formats.audio.decoders import has_sound_track

# A file so named is a recording even if it is not audio, so that its fault is reported.
_AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".m4a", ".aac", ".amr"}
    | {".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".wma", ".weba", ".mka"}
)
# These are recordings unless they turn out to have no sound track.
_VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".3gp", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts"}
)


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder` in a fixed order, following links and skipping hidden files."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_unreadable):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "__MACOSX")
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _unreadable(error: OSError) -> None:
    raise DsnError(f"{error.strerror}. Make it readable, or move it.", error.filename)


def has_audio_suffix(path: Path) -> bool:
    return path.suffix.lower() in _AUDIO_SUFFIXES or path.suffix.lower() in _VIDEO_SUFFIXES


def is_audio(path: Path) -> bool:
    """Whether a file in a folder is a recording, by its name or else by its content."""
    if path.suffix.lower() in _AUDIO_SUFFIXES:
        return True
    named_as_video = path.suffix.lower() in _VIDEO_SUFFIXES
    try:
        if not path.is_file():
            return named_as_video
        with path.open("rb") as file:
            if not named_as_video and not looks_like_audio(file.read(64)):
                return False
        part = find_parts(path)[0]
        return part.kind in ("pcm", "flac") or has_sound_track(path, part)
    except (DsnError, OSError):
        return named_as_video
