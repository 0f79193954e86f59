"""The transcripts that a corpus lists in tables: LibriSpeech's, and Common Voice's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dsn_speech.core.records import Transcript
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.folders import note_splits, splits_named
from dsn_speech.corpora.pairing import by_bare_name
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.recordings import bare
from dsn_speech.formats.kaldi import read_table
from dsn_speech.formats.ours import is_ours
from dsn_speech.formats.text import name_key
from dsn_speech.formats.transcripts import (
    TranscriptRow,
    is_transcript_table,
    read_transcript_table,
)

# Each recording's row, and the split that its table names, if any.
Listed = dict[Path, tuple[TranscriptRow, str]]


def listed_transcripts(files: CorpusFiles, log: Log, *, only_splits: bool) -> Listed:
    """With `only_splits`, where some tables are named like splits, the others are not read.

    Common Voice's others hold the same speakers, and clips that its volunteers did not accept.
    """
    return _in_librispeech(files, log) | _in_tables(files, log, only_splits)


def _in_librispeech(files: CorpusFiles, log: Log) -> Listed:
    """Each chapter's folder has a table, and each id starts with its speaker."""
    tables = [path for path in files.others if path.name.lower().endswith(".trans.txt")]
    by_name = by_bare_name(files.recordings if tables else ())
    listed = {}
    for table in tables:
        with log.checking():
            rows = read_table(table, files.settings.encoding, empty=True)
            for name, (line, text) in rows.items():
                row = TranscriptRow(name, name.split("-")[0], Transcript(text, table, line))
                for recording in _found(by_name, [table.parent / name], row, log):
                    listed[recording] = row, ""
    return listed


def _in_tables(files: CorpusFiles, log: Log, only_splits: bool) -> Listed:
    at_top = [path for path in files.others if path.parent == files.root]
    tables = [path for path in at_top if is_transcript_table(path) and not is_ours(path)]
    splits = splits_named([path.stem for path in tables])
    if only_splits:
        accepted = [path for path in tables if path.stem.lower() != "invalidated"]
        tables = [path for path in tables if path.stem in splits] or accepted
        note_splits([path.stem for path in tables], splits, log)
    by_name = by_bare_name(files.recordings if tables else ())
    listed: Listed = {}
    for table in tables:
        with log.checking():
            for row in read_transcript_table(table, files.settings.encoding):
                places = [bare(files.root / folder / row.path) for folder in ("", "clips")]
                for recording in _found(by_name, places, row, log):
                    listed.setdefault(recording, (row, splits.get(table.stem, "")))
    return listed


def _found(
    by_name: Mapping[str, list[Path]], places: Sequence[Path], row: TranscriptRow, log: Log
) -> list[Path]:
    """Without extensions, since a corpus's audio is often converted and its tables are not."""
    found = next(filter(None, (by_name.get(name_key(str(place))) for place in places)), [])
    if not found:
        place = f"{row.transcript.path}:{row.transcript.line}"
        log.count("transcripts without a recording were skipped", place)
    return found
