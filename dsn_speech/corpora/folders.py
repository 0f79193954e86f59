"""What the folders above a recording say: its split, and then its speaker or class."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from dsn_speech.corpora.corpus import Corpus

NOISE_FOLDER = "_background_noise_"
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation", "development"], "dev"),
    **dict.fromkeys(["test", "testing", "eval"], "test"),
}

Folders = tuple[str, ...]


def split_named(name: str) -> str:
    return _SPLIT_NAMES.get(name.casefold(), "")


def splits_and_folders(
    paths: Iterable[Path], corpus: Corpus, *, classes: bool = False
) -> dict[Path, tuple[str, Folders]]:
    """Each path's split, if a folder names one, and the folders that tell its speaker or class.

    With `classes`, the first of those is the class. A class may be called "train" and a speaker
    "Val", so a name alone does not make a split: its neighbours decide.
    """
    above = {path: path.relative_to(corpus.root).parts[:-1] for path in paths}
    distinct = set(above.values())
    places: dict[Folders, tuple[str, Folders]] = {}
    for depth in range(max(map(len, distinct), default=0)):
        level = [folders for folders in distinct if len(folders) > depth and folders not in places]
        named = [folders for folders in level if split_named(folders[depth])]
        # Below the folders that differ, which are the classes, come the speakers.
        may_be_classes = classes and len({folders[:depth] for folders in level}) == 1
        if named and _are_splits(level, depth, may_be_classes=may_be_classes):
            for folders in named:
                places[folders] = (
                    split_named(folders[depth]),
                    folders[depth + 1 :] or folders[:depth],
                )
            continue
        for name in sorted({folders[depth] for folders in named}):
            corpus.notes.append(
                f"The folder {name!r} is read like those beside it, not as a split."
            )
    found = {path: places.get(folders, ("", folders)) for path, folders in above.items()}
    shared = shared_depth([folders[:-1] for _, folders in found.values() if folders or not classes])
    return {path: (split, folders[shared:]) for path, (split, folders) in found.items()}


def _are_splits(level: Collection[Folders], depth: int, *, may_be_classes: bool) -> bool:
    """Whether those of the folders at `depth` that are named like splits are splits."""
    below: dict[str, int] = defaultdict(int)
    for folders in level:
        if folders[depth] != NOISE_FOLDER:
            split = split_named(folders[depth])
            below[split] = max(below[split], len(folders) - depth - 1)
    below_others = below.pop("", None)
    below_splits = max(below.values())
    if below_others is None:  # Alone, with only recordings in it, "Val" or "Dev" is a speaker.
        return len(below) > 1 or below_splits > 0 or "dev" not in below
    if below_splits > below_others:
        return True
    if may_be_classes:
        return "train" in below and len(below) > 1 and below_splits > 0
    return set(below) != {"dev"}


def shared_depth(folders: Sequence[Folders]) -> int:
    """How many leading folder names are the same in all, and so say nothing of speaker or class."""
    return sum(
        1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    )
