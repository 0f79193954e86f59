"""Which recording each of our label files is for, so that a folder of them reads as a corpus."""

import json
import os
from contextlib import suppress
from pathlib import Path

from dsn_speech.core.files import real_path

# In each such folder: a line of JSON with each label file's name, and its recording's path.
WHEREABOUTS = ".dsn-speech-recordings"


def path_from(folder: Path, recording: Path) -> str:
    """Relative, so that it still holds when both are moved."""
    whole = real_path(recording.parent) / recording.name
    with suppress(ValueError):  # On Windows, they may be on different drives.
        return Path(os.path.relpath(whole, real_path(folder))).as_posix()
    return whole.as_posix()


def note_recording(label_file: Path, recording: Path) -> None:
    if (path := path_from(label_file.parent, recording)) != recording.name:
        with (label_file.parent / WHEREABOUTS).open("a", encoding="ascii") as file:
            file.write(json.dumps([label_file.stem, path]) + "\n")


def noted_recordings(folder: Path) -> dict[str, Path]:
    """By the label files' names without their extensions. The last entry for each counts."""
    found = {}
    file = folder / WHEREABOUTS
    for line in file.read_bytes().splitlines() if file.is_file() else ():
        with suppress(ValueError, TypeError, RecursionError):  # A kill may have cut it short.
            stem, path = json.loads(line)
            found[stem] = Path(os.path.normpath(real_path(folder) / path))
    return found
