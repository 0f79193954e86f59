"""Which recordings `classify` reads, and a distinct name for each one's outputs."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import real_path
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.folders import shared_depth
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.formats.text import name_key


@dataclass(frozen=True)
class Inputs:
    """Each recording once, with a distinct name for its outputs, and what else was found."""

    names: dict[Path, Path]
    faults: list[DsnError]
    others: dict[Path, list[Path]]

    def notes(self, read: Collection[Path]) -> list[str]:
        """For each folder, a count of its other files, less those that are `read` as labels."""
        notes = []
        for folder, others in self.others.items():
            kinds = Counter(path.suffix or "no extension" for path in others if path not in read)
            if kinds:
                notes.append(
                    f"{folder}: {kinds.total()} other files are not recordings, and were passed "
                    f"over ({', '.join(f'{n} {suffix}' for suffix, n in kinds.most_common(5))})"
                )
        return notes


def find_recordings(places: Sequence[Path], medium: Medium) -> Inputs:
    """`places` are recordings, and folders of them."""
    found: list[tuple[Path, Path]] = []
    faults = []
    others: dict[Path, list[Path]] = {}
    for place in places:
        if not os.path.isdir(place):  # noqa: PTH112 (Path.is_dir fails on a long name)
            found.append((place, Path(place.stem)))
            continue
        files = CorpusFiles.below(place, CorpusSettings(), medium)
        found += [(path, path.relative_to(place).with_suffix("")) for path in files.recordings]
        others[place] = list(files.others)
        if not files.recordings:
            faults.append(DsnError("holds no recordings. Check the folder.", place))
    names = {}
    seen = set()
    for path, name in found:
        if path.absolute() not in seen:
            names[path] = name
            seen.add(path.absolute())
    _tell_apart(names)
    return Inputs(names, faults, others)


def _tell_apart(names: dict[Path, Path]) -> None:
    """Clashing names keep their folders, then their extensions, and at last get a number."""

    def clashing() -> list[Path]:
        uses = Counter(name_key(str(name)) for name in names.values())
        return [path for path, name in names.items() if uses[name_key(str(name))] > 1]

    folders = {path: real_path(path.parent).parts[1:] for path in clashing()}
    shared = shared_depth(list(folders.values()))
    for path, own in folders.items():
        names[path] = Path(*own[shared:], path.stem)
    for path in clashing():
        names[path] = names[path].with_name(path.name)
    for number, path in enumerate(clashing(), start=1):
        names[path] = names[path].with_name(f"{path.name}-{number}")
