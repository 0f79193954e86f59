"""Clips whose folders or file names give their classes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import QUIET_CLASS, Source, Utterance
from dsn_speech.corpora.clips import ClipCorpus, clip_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import (
    NOISE_FOLDER,
    splits_and_folders,
)
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.readers.manifests import note_unused_tables
from dsn_speech.corpora.recordings import bare, distinct
from dsn_speech.formats import audio
from dsn_speech.formats.text import clean_label, name_key, numbered_lines, read_text

_LISTS = {"validation_list.txt": "dev", "testing_list.txt": "test"}
_NOHASH = re.compile(r"([0-9a-f]{8})_nohash")


class NoMatchError(DsnError):
    """A pattern fits none of a corpus."""


def read_named_clips(files: CorpusFiles) -> Corpus | None:
    """Labels and speakers come from the pattern or, failing that, from the folders."""
    if not files.recordings:
        return None
    pattern = files.settings.pattern
    by_name = "{label}" in pattern
    folders = len({path.parent for path in files.recordings} - {files.place})
    in_folders = folders >= (1 if files.settings.classes == "words" else 2)
    if not by_name and not in_folders:
        if not pattern:
            return None
        raise NoMatchError(
            f"has no folder for each class, and the pattern {pattern!r} has no {{label}}. "
            "Put that where the names give the class.",
            files.place,
        )
    log = Log()
    recordings = distinct(files.recordings, log)
    lists = [path for path in sorted(files.root.iterdir()) if path.name.lower() in _LISTS]
    clips = _clips(recordings, lists, files, log)
    if not by_name:
        _note_empty_classes(files.root, recordings, log)
    note_unused_tables(files, log)
    layout = "clips named by label" if by_name else "a folder of clips for each class"
    return ClipCorpus(
        files.root, layout, tuple(clips), log.findings(), files.medium, frozenset(lists)
    )


def _clips(
    recordings: Sequence[Path], lists: Sequence[Path], files: CorpusFiles, log: Log
) -> list[Utterance]:
    pattern = files.settings.pattern
    matcher = _matcher(clean_label(pattern))
    by_name = "label" in matcher.groupindex
    places = splits_and_folders(recordings, files.root, log, classes=not by_name)
    listed = _listed_splits(lists, map(files.name_of, recordings), files.settings.encoding, log)
    matches = {
        p: matcher.fullmatch(clean_label(bare(p).name)) or matcher.fullmatch(clean_label(p.name))
        for p in recordings
    }
    if not any(matches.values()):
        raise NoMatchError(
            f"does not match the pattern {pattern!r}, and no other file does. Correct the pattern.",
            recordings[0],
        )
    clips = []
    for path, (split, folders) in places.items():
        name = files.name_of(path)
        source = files.source_of(path)
        with log.checking():
            if NOISE_FOLDER in folders:
                clips += _noise_clips(name, source)
            elif not (match := matches[path]):
                raise DsnError(f"does not match the pattern {pattern!r}. Rename or move it.", path)
            elif not by_name and not folders:
                log.count("recordings outside the class folders were skipped", str(path))
            else:
                label = clean_label(match["label"] if by_name else folders[0])
                speaker = _speaker(path, match, () if by_name else folders[1:])
                split = listed.get(name, "train") if listed else split
                clips.append(clip_of(name, source, label, speaker, split))
    return clips


def _speaker(path: Path, match: re.Match[str], below_class: Sequence[str]) -> str:
    """From the pattern, or a name like those of Speech Commands, or a folder in the class's."""
    if named := match.groupdict().get("speaker"):
        return named
    if hashed := _NOHASH.search(path.name):
        return hashed[1]
    return below_class[0] if below_class else ""


def _matcher(pattern: str) -> re.Pattern[str]:
    """{label} and {speaker} capture. Any other {name}, or *, matches anything."""
    parts = re.split(r"(\{\w*\}|\*)", pattern or "*")
    if len(parts) > 17 or max(parts.count("{label}"), parts.count("{speaker}")) > 1:
        raise DsnError(f"the pattern {pattern!r} repeats a name or has over 8 parts. Simplify it.")
    wild = {"{label}": "(?P<label>.+?)", "{speaker}": "(?P<speaker>.+?)"}
    return re.compile(
        "".join(wild.get(p, ".*?") if i % 2 else re.escape(p) for i, p in enumerate(parts))
    )


def _listed_splits(
    lists: Sequence[Path], clip_names: Iterable[str], encoding: str, log: Log
) -> dict[str, str]:
    names = list(clip_names)
    known = {name_key(name): name for name in names} | {name: name for name in names}
    listed: dict[str, str] = {}
    for path in lists:
        split = _LISTS[path.name.lower()]
        for number, line in numbered_lines(read_text(path, encoding)):
            entry = re.sub(r"\.\w+$", "", line.strip('",; ').replace("\\", "/").removeprefix("./"))
            if not (name := known.get(entry) or known.get(name_key(entry))):
                log.count("listed clips do not exist", f"{path}:{number}")
            elif listed.setdefault(name, split) != split:
                log.problem(DsnError("is in both lists. Keep it in one.", path, number))
    return listed


def _noise_clips(name: str, source: Source) -> list[Utterance]:
    """A long recording of noise, as seconds of silence that wait for a split."""
    seconds = int(audio.probe(source).duration)
    return [
        clip_of(f"{name}#{t}", replace(source, start=t, end=t + 1), QUIET_CLASS)
        for t in range(seconds)
    ]


def _note_empty_classes(root: Path, recordings: Sequence[Path], log: Log) -> None:
    used = {folder for path in recordings for folder in path.parents}
    for folder in sorted(root.iterdir()):
        if folder.is_dir() and folder not in used and not folder.name.startswith("."):
            log.note(f"Class {folder.name!r} has 0 clips and is left out.")
