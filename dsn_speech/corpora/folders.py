"""What the folders above a recording say: its split, and then its speaker or class."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.corpora.findings import Log

NOISE_FOLDER = "_background_noise_"
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation", "development"], "dev"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation", "heldout", "holdout"], "test"),
}
_SPLIT_WORD = re.compile(rf"(?<![^\W\d_])({'|'.join(_SPLIT_NAMES)})(?:sets?|data)?(?![^\W\d_])")

Folders = tuple[str, ...]


def split_named(name: str) -> str:
    return _SPLIT_NAMES.get(name.casefold(), "")


def splits_named(names: Collection[str]) -> dict[str, str]:
    """The split of each name that has one, among the names of neighbouring folders or tables.

    Names such as "test-clean" or "TrainSet" count only if train and another split are both there.
    """
    mentioned = {}
    for name in names:
        words = _SPLIT_WORD.findall(re.sub(r"[ _-]out", "out", name.casefold()))
        if len(splits := {_SPLIT_NAMES[word] for word in words}) == 1:
            mentioned[name] = splits.pop()
    if set(mentioned.values()) > {"train"}:
        return mentioned
    return {name: split_named(name) for name in names if split_named(name)}


def note_splits(names: Iterable[str], splits: Mapping[str, str], log: Log) -> None:
    """Say how each name was read, where the name does not say so plainly."""
    for name in sorted(names):
        if name in splits and not split_named(name):
            log.note(f"{name!r} is read as part of the {splits[name]} set.")
        elif name not in splits and "train" in splits.values():
            log.note(
                f"{name!r} is not named like a split, so it joins train. To hold it out, "
                "name it dev or test."
            )


def splits_and_folders(
    paths: Iterable[Path], root: Path, log: Log, *, classes: bool = False
) -> dict[Path, tuple[str, Folders]]:
    """Each path's split, if a folder names one, and the folders that tell its speaker or class.

    With `classes`, the first of those is the class. A class may be called "train" and a speaker
    "Val", so a name alone does not make a split: its neighbours decide.
    """
    above = {path: path.relative_to(root).parts[:-1] for path in paths}
    distinct = set(above.values())
    places: dict[Folders, tuple[str, Folders]] = {}
    for depth in range(max(map(len, distinct), default=0)):
        level = [folders for folders in distinct if len(folders) > depth and folders not in places]
        places |= _places_at(depth, level, root, log, classes=classes)
    found = {path: places.get(folders, ("", folders)) for path, folders in above.items()}
    shared = shared_depth([folders[:-1] for _, folders in found.values() if folders or not classes])
    return {path: (split, folders[shared:]) for path, (split, folders) in found.items()}


def _places_at(
    depth: int, level: Collection[Folders], root: Path, log: Log, *, classes: bool
) -> dict[Folders, tuple[str, Folders]]:
    """The split and remaining folders of those in `level`, if their names at `depth` are splits."""
    below: dict[str, int] = defaultdict(int)
    for folders in level:
        if folders[depth] != NOISE_FOLDER:
            below[folders[depth]] = max(below[folders[depth]], len(folders) - depth - 1)
    if not (splits := splits_named(below)):
        return {}
    # Below the folders that differ, which are the classes, come the speakers.
    is_top = len({folders[:depth] for folders in level}) == 1
    if not _are_splits(below, splits, root, may_be_classes=classes and is_top):
        for name in sorted(splits):
            log.note(f"The folder {name!r} is read like those beside it, not as a split.")
        return {}
    note_splits(below, splits, log)
    places = {}
    for folders in level:
        name = folders[depth]
        inside = folders[depth + 1 :]
        if name in splits:
            places[folders] = splits[name], inside or folders[:depth]
        elif is_top and inside and name in below and "train" in splits.values():
            places[folders] = "", inside  # One more set, with speakers or classes of its own.
    return places


def _are_splits(
    below: Mapping[str, int], splits: Mapping[str, str], root: Path, *, may_be_classes: bool
) -> bool:
    """`below` has how many levels of folders lie in each of some neighbouring folders."""
    kinds = set(splits.values())
    others = sorted(below.keys() - splits.keys())
    below_splits = max(below[name] for name in splits)
    if not others:  # Alone, with only recordings in it, "Val" or "Dev" is a speaker.
        return kinds != {"dev"} or below_splits > 0
    if below_splits > max(below[name] for name in others):
        return True
    if not may_be_classes:
        return kinds != {"dev"}
    if kinds > {"train"} and below_splits > 0 and len(others) < len(splits):
        raise DsnError(
            f"has the folders {', '.join(map(repr, sorted(below)))}, which may be splits with "
            f"classes inside, or classes with speakers inside. If they are splits, move what is "
            f"in {others[0]!r} into one. If they are classes, list the clips in a CSV manifest.",
            root,
        )
    return False


def shared_depth(folders: Sequence[Folders]) -> int:
    """How many leading folder names are the same in all, and so say nothing of speaker or class."""
    return sum(
        1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    )
