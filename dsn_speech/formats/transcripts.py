"""Transcripts without times: a text file for each recording, or a table such as Common Voice's."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Transcript
from dsn_speech.formats.tables import PATH_COLUMNS, find_header, split_table
from dsn_speech.formats.text import clean_label, peek_text, read_text

# TIMIT starts a transcript with its first and last sample.
SAMPLE_COUNTS = re.compile(r"\A\s*(0[ \t]+[0-9]{4,}|[0-9]+[ \t]+[0-9]{5,})\s+")
_COLUMNS = {
    **PATH_COLUMNS,
    **dict.fromkeys(["sentence", "text", "transcript", "transcription"], "text"),
    **dict.fromkeys(["client_id", "client id", "speaker", "speaker_id", "speaker id"], "speaker"),
}
_NEEDED = {"path", "text"}


class TranscriptRow(NamedTuple):
    path: str
    speaker: str
    transcript: Transcript


def read_transcript(path: Path, encoding: str = "") -> Transcript:
    return Transcript(SAMPLE_COUNTS.sub("", read_text(path, encoding)).strip(), path)


def given_transcript(text: str, encoding: str = "") -> Transcript:
    """What a user passed as a transcript: the text itself, or the name of a file of it."""
    names_a_file = text.lower().endswith((".txt", ".lab")) and "\n" not in text
    if names_a_file and (os.path.isfile(text) or " " not in text):  # noqa: PTH113 (Path.is_file fails on long text)
        return read_transcript(Path(text), encoding)
    return Transcript(SAMPLE_COUNTS.sub("", text))


def is_transcript_table(path: Path) -> bool:
    is_table = path.suffix.lower() in (".csv", ".tsv")
    return is_table and find_header(peek_text(path, 1 << 16), _COLUMNS, _NEEDED) is not None


def read_transcript_table(path: Path, encoding: str = "") -> list[TranscriptRow]:
    if not (table := split_table(read_text(path, encoding), _COLUMNS, _NEEDED)):
        raise DsnError("has no header row with 'path' and 'sentence' columns. Add one.", path)
    columns = table.header
    rows = []
    for line, cells in table.rows:
        if any(cells[len(columns) :]):
            cause = f"has {len(cells)} cells under {len(columns)} headings."
            raise DsnError(f"{cause} Quote any cell that holds the separator.", path, line)
        row = dict(zip(columns, cells, strict=False))
        if not row.get("path"):
            raise DsnError("has no path. Fill it in, or delete the row.", path, line)
        said = Transcript(row.get("text", ""), path, line)
        speaker = clean_label(row.get("speaker", ""))
        rows.append(TranscriptRow(row["path"].replace("\\", "/"), speaker, said))
    return rows
