"""Corpora of whole clips: class folders, a manifest, or labels in the file names."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech import audio
from dsn_speech.corpora.corpus import Corpus, shared_depth, split_and_folders, split_named
from dsn_speech.corpora.recordings import bare
from dsn_speech.errors import DsnError
from dsn_speech.formats.tables import read_manifest
from dsn_speech.formats.text import clean_label, numbered_lines, read_text
from dsn_speech.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.records import OTHER_SPEECH, QUIET_CLASS, Segment, Source, Utterance

NOISE_FOLDER = "_background_noise_"
_LISTS = {"validation_list.txt": "dev", "testing_list.txt": "test"}
_NOHASH = re.compile(r"([0-9a-f]{8})_nohash")
_FEWEST_CLIPS = 3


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


def read_manifest_clips(corpus: Corpus, manifest: Path) -> None:
    names: Counter[str] = Counter()
    for row in read_manifest(manifest, corpus.problems):
        with corpus.checking():
            split = split_named(row.split or manifest.stem)
            if row.split and not split:
                raise DsnError(
                    f"unknown split {row.split!r}. Write train, dev or test.", manifest, row.line
                )
            names[row.path] += 1
            name = row.path + (f"#{names[row.path]}" if names[row.path] > 1 else "")
            source = Source(manifest.parent / row.path, row.start, row.end)
            try:
                corpus.utterances.append(clip(name, source, row.label, row.speaker, split))
            except DsnError as error:
                raise DsnError(str(error), manifest, row.line) from None


def read_named_clips(corpus: Corpus, recordings: Sequence[Path], pattern: str) -> None:
    """Labels and speakers come from the pattern or, failing that, from the folders."""
    places = {path: split_and_folders(path, corpus.root) for path in recordings}
    shared = shared_depth([folders[:-1] for _, folders in places.values() if folders])
    matcher, listed = _matcher(pattern), _listed_splits(corpus, recordings)
    matches = {p: matcher.fullmatch(bare(p).name) or matcher.fullmatch(p.name) for p in recordings}
    if not any(matches.values()):
        raise DsnError(
            f"does not match the pattern {pattern!r}, and no other file does. Correct the pattern.",
            recordings[0],
        )
    for path, (split, folders) in places.items():
        name, folders = bare(path).relative_to(corpus.root).as_posix(), folders[shared:]
        with corpus.checking():
            if NOISE_FOLDER in folders:
                corpus.utterances += _noise_clips(name, path)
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
            corpus.utterances.append(clip(name, Source(path), label, speaker, split))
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


def _listed_splits(corpus: Corpus, recordings: Sequence[Path]) -> dict[str, str]:
    names = [bare(path).relative_to(corpus.root).as_posix() for path in recordings]
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    listed: dict[str, str] = {}
    for path in sorted(corpus.root.iterdir()):
        if split := _LISTS.get(path.name.lower()):
            for number, line in numbered_lines(read_text(path)):
                entry = re.sub(
                    r"\.\w+$", "", line.strip('",; ').replace("\\", "/").removeprefix("./")
                )
                if not (name := known.get(entry) or known.get(entry.casefold())):
                    corpus.left_out["listed clips do not exist"].append(f"{path}:{number}")
                elif listed.setdefault(name, split) != split:
                    corpus.problems.append(
                        DsnError("is in both lists. Keep it in one.", path, number)
                    )
    return listed


def _noise_clips(name: str, path: Path) -> list[Utterance]:
    """A long recording of noise, as seconds of silence that wait for a split."""
    seconds = int(audio.probe(Source(path)).duration)
    return [clip(f"{name}#{t}", Source(path, t, t + 1), QUIET_CLASS) for t in range(seconds)]


def _note_empty_classes(corpus: Corpus, recordings: Sequence[Path]) -> None:
    used = {folder for path in recordings for folder in path.parents}
    for folder in sorted(corpus.root.iterdir()):
        if folder.is_dir() and folder not in used and not folder.name.startswith("."):
            corpus.notes.append(f"Class {folder.name!r} has 0 clips and is left out.")


def keep_usable(corpus: Corpus, words: Sequence[str]) -> None:
    """Leave out classes too small to learn and score, and merge those outside `words`."""
    counts = corpus.label_counts()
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
