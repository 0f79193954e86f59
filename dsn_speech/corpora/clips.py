"""Corpora of whole clips: class folders, a manifest, or labels in the file names."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import OTHER_SPEECH, QUIET_CLASS, Segment, Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.folders import (
    NOISE_FOLDER,
    note_splits,
    split_named,
    splits_and_folders,
    splits_named,
)
from dsn_speech.corpora.recordings import bare
from dsn_speech.formats import audio
from dsn_speech.formats.paths import as_stored
from dsn_speech.formats.tables import read_manifest
from dsn_speech.formats.text import clean_label, name_key, numbered_lines, read_text

_LISTS = {"validation_list.txt": "dev", "testing_list.txt": "test"}
_NOHASH = re.compile(r"([0-9a-f]{8})_nohash")
_FEWEST_CLIPS = 3


class NoMatchError(DsnError):
    """A --pattern fits none of a corpus."""


def clip(name: str, source: Source, label: str, speaker: str = "", split: str = "") -> Utterance:
    whole = audio.probe(source).duration
    end = whole if source.end is None else source.end
    if not 0 <= source.start < min(end, whole) or end > whole + LABEL_OVERRUN_SECONDS:
        raise DsnError(
            f"lasts {whole:g} s, so it has no span from {source.start:g} s to {end:g} s. "
            "Fix the times.",
            source.path,
        )
    length = min(end, whole) - source.start
    return Utterance(name, source, 0.0, length, (Segment(0.0, length, label),), speaker, split)


def read_manifests(corpus: Corpus, manifests: Sequence[Path], settings: CorpusSettings) -> None:
    """A row without a split has the one that its manifest's name gives, if any."""
    names = [path.stem for path in manifests]
    splits = splits_named(names)
    note_splits(names, splits, corpus)
    for path in manifests:
        _read_manifest(corpus, path, splits.get(path.stem, ""), settings)


def _read_manifest(
    corpus: Corpus, manifest: Path, own_split: str, settings: CorpusSettings
) -> None:
    corpus.files_read.add(manifest)
    names = Counter(u.source.path for u in corpus.utterances)
    for row in read_manifest(manifest, corpus.problems, settings.encoding):
        with corpus.checking():
            split = split_named(row.split) if row.split else own_split
            if row.split and not split:
                raise DsnError(
                    f"unknown split {row.split!r}. Write train, dev or test.", manifest, row.line
                )
            path = as_stored(manifest.parent / row.path) or manifest.parent / row.path
            names[path] += 1
            name = row.path + (f"#{names[path]}" if names[path] > 1 else "")
            source = Source(path, row.start, row.end, settings.channel_index)
            try:
                corpus.utterances.append(clip(name, source, row.label, row.speaker, split))
            except DsnError as error:
                raise type(error)(str(error), manifest, row.line) from None


def read_named_clips(corpus: Corpus, recordings: Sequence[Path], settings: CorpusSettings) -> None:
    """Labels and speakers come from the pattern or, failing that, from the folders."""
    pattern = settings.pattern
    matcher = _matcher(clean_label(pattern))
    places = splits_and_folders(recordings, corpus, classes="label" not in matcher.groupindex)
    listed = _listed_splits(corpus, recordings, settings.encoding)
    matches = {
        p: matcher.fullmatch(clean_label(bare(p).name)) or matcher.fullmatch(clean_label(p.name))
        for p in recordings
    }
    if not any(matches.values()):
        raise NoMatchError(
            f"does not match the pattern {pattern!r}, and no other file does. Correct the pattern.",
            recordings[0],
        )
    for path, (split, folders) in places.items():
        name = bare(path).relative_to(corpus.root).as_posix()
        source = Source(path, channel=settings.channel_index)
        with corpus.checking():
            if NOISE_FOLDER in folders:
                corpus.utterances += _noise_clips(name, source)
                continue
            if not (match := matches[path]):
                raise DsnError(f"does not match the pattern {pattern!r}. Rename or move it.", path)
            found, hashed = match.groupdict(), _NOHASH.search(path.name)
            if "label" not in found and not folders:
                corpus.left_out["recordings outside the class folders were skipped"].append(
                    str(path)
                )
                continue
            below = "" if "label" in found else "".join(folders[1:2])
            speaker = found.get("speaker") or (hashed[1] if hashed else below)
            label = clean_label(found.get("label") or folders[0])
            split = listed.get(name, "train") if listed else split
            corpus.utterances.append(clip(name, source, label, speaker, split))
    if "label" not in matcher.groupindex:
        _note_empty_classes(corpus, recordings)


def _matcher(pattern: str) -> re.Pattern[str]:
    """{label} and {speaker} capture. Any other {name}, or *, matches anything."""
    parts = re.split(r"(\{\w*\}|\*)", pattern or "*")
    if len(parts) > 17 or max(parts.count("{label}"), parts.count("{speaker}")) > 1:
        raise DsnError(f"the pattern {pattern!r} repeats a name or has over 8 parts. Simplify it.")
    wild = {"{label}": "(?P<label>.+?)", "{speaker}": "(?P<speaker>.+?)"}
    return re.compile(
        "".join(wild.get(p, ".*?") if i % 2 else re.escape(p) for i, p in enumerate(parts))
    )


def _listed_splits(corpus: Corpus, recordings: Sequence[Path], encoding: str) -> dict[str, str]:
    names = [bare(path).relative_to(corpus.root).as_posix() for path in recordings]
    known = {name_key(name): name for name in names} | {name: name for name in names}
    listed: dict[str, str] = {}
    for path in sorted(corpus.root.iterdir()):
        if split := _LISTS.get(path.name.lower()):
            corpus.files_read.add(path)
            for number, line in numbered_lines(read_text(path, encoding)):
                entry = re.sub(
                    r"\.\w+$", "", line.strip('",; ').replace("\\", "/").removeprefix("./")
                )
                if not (name := known.get(entry) or known.get(name_key(entry))):
                    corpus.left_out["listed clips do not exist"].append(f"{path}:{number}")
                elif listed.setdefault(name, split) != split:
                    corpus.problems.append(
                        DsnError("is in both lists. Keep it in one.", path, number)
                    )
    return listed


def _noise_clips(name: str, source: Source) -> list[Utterance]:
    """A long recording of noise, as seconds of silence that wait for a split."""
    seconds = int(audio.probe(source).duration)
    return [
        clip(f"{name}#{t}", replace(source, start=t, end=t + 1), QUIET_CLASS)
        for t in range(seconds)
    ]


def _note_empty_classes(corpus: Corpus, recordings: Sequence[Path]) -> None:
    used = {folder for path in recordings for folder in path.parents}
    for folder in sorted(corpus.root.iterdir()):
        if folder.is_dir() and folder not in used and not folder.name.startswith("."):
            corpus.notes.append(f"Class {folder.name!r} has 0 clips and is left out.")


def keep_usable(corpus: Corpus, words: Sequence[str]) -> None:
    """Leave out classes too small to learn and score, and merge those outside `words`."""
    counts = corpus.label_counts()
    words = [clean_label(word) for word in words]
    for word in words:
        if word not in counts and word not in (QUIET_CLASS, OTHER_SPEECH):
            raise DsnError(
                f"has no class {word!r}, which corpus.words names. {suggest(word, counts)}",
                corpus.root,
            )
    if words:
        wanted = [
            u
            for u in corpus.utterances
            if u.segments[0].label in (*words, QUIET_CLASS, OTHER_SPEECH)
        ]
        others = [
            u
            for u in corpus.utterances
            if u.segments[0].label not in (*words, QUIET_CLASS, OTHER_SPEECH)
        ]
        corpus.mapping |= {u.segments[0].label: OTHER_SPEECH for u in others}
        # Other words outnumber any keyword many times over, and would swamp the score.
        random.Random(0).shuffle(others)
        room = max(counts[word] for word in words)
        corpus.utterances = wanted + [
            replace(u, segments=(replace(u.segments[0], label=OTHER_SPEECH),))
            for u in others[:room]
        ]
        for u in others[room:]:
            corpus.left_out["clips of other words were left out, for balance"].append(u.id)
        counts = corpus.label_counts()
    for label, count in counts.items():
        if count < _FEWEST_CLIPS:
            corpus.notes.append(
                f"Class {label!r} has {count} of the {_FEWEST_CLIPS} clips needed and is left out."
            )
    corpus.utterances = [
        u for u in corpus.utterances if counts[u.segments[0].label] >= _FEWEST_CLIPS
    ]
