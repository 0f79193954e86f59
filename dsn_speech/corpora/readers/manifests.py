"""Clips that a CSV or TSV table lists."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.corpora.clips import ClipCorpus, clip_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import note_splits, split_named, splits_named
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.formats.ours import is_ours
from dsn_speech.formats.paths import as_stored
from dsn_speech.formats.tables import ManifestRow, has_manifest_header, read_manifest
from dsn_speech.formats.text import peek_text


def read_manifests(files: CorpusFiles) -> Corpus | None:
    """A row without a split has the one that its manifest's name gives, if any."""
    if files.place.is_file() and is_ours(files.place):
        raise DsnError(
            "holds dsn-speech's own predictions, which are never read as labels. If you have "
            "checked every row, delete its probability column to make it a manifest.",
            files.place,
        )
    manifests = [files.place] if files.place.is_file() else manifests_in(files)
    if not manifests:
        return None
    log = Log()
    names = [path.stem for path in manifests]
    splits = splits_named(names)
    note_splits(names, splits, log)
    clips = []
    uses: Counter[Path] = Counter()
    for manifest in manifests:
        for row in read_manifest(manifest, log.problems, files.settings.encoding):
            path = as_stored(manifest.parent / row.path) or manifest.parent / row.path
            uses[path] += 1
            name = f"{row.path}#{uses[path]}" if uses[path] > 1 else row.path
            source = replace(files.source_of(path), start=row.start, end=row.end)
            with log.checking():
                split = _split_of(row, manifest) or splits.get(manifest.stem, "")
                try:
                    clips.append(clip_of(name, source, row.label, row.speaker, split))
                except DsnError as error:
                    raise type(error)(str(error), manifest, row.line) from None
    files.count_unlisted(clips, log)
    note_unused_tables(files, log, used=manifests)
    layout = f"clips listed in {', '.join(path.name for path in manifests)}"
    return ClipCorpus(
        files.root, layout, tuple(clips), log.findings(), files.medium, frozenset(manifests)
    )


def _split_of(row: ManifestRow, manifest: Path) -> str:
    if row.split and not split_named(row.split):
        cause = f"unknown split {row.split!r}."
        raise DsnError(f"{cause} Write train, dev or test.", manifest, row.line)
    return split_named(row.split)


def manifests_in(files: CorpusFiles) -> list[Path]:
    return [path for path in _tables(files) if has_manifest_header(peek_text(path))]


def note_unused_tables(files: CorpusFiles, log: Log, used: Collection[Path] = ()) -> None:
    for path in _tables(files):
        if path not in used:
            log.note(f"{path} has no path and label columns, so it is not used.")


def refuse_other_tables(files: CorpusFiles) -> None:
    """Where nothing else gives labels, a table was meant to. Reading it says what it lacks."""
    for path in _tables(files):
        read_manifest(path, encoding=files.settings.encoding)


def _tables(files: CorpusFiles) -> list[Path]:
    """Those at the top of the folder. With a pattern, the names give the labels instead."""
    if files.settings.pattern:
        return []
    at_top = (path for path in files.others if path.parent == files.place)
    return [p for p in at_top if p.suffix.lower() in (".csv", ".tsv") and not is_ours(p)]
