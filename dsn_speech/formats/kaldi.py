"""Kaldi's tables, and NIST's CTM."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from dsn_speech.errors import DsnError
from dsn_speech.formats.text import clean_label, numbered_lines, one_line, parse_seconds, read_text
from dsn_speech.records import Segment, Source

_SPH2PIPE = re.compile(
    r"(?:\S*/)?sph2pipe(?:\s+(?:-p|-f\s+\w+|-c\s+(?P<channel>[12])))*\s+(?P<file>[^\s|;&`$<>-][^\s|;&`$<>]*)\s*\|"
)


def read_table(path: Path) -> dict[str, tuple[int, str]]:
    """Each id's line number and the rest of its line."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in numbered_lines(read_text(path)):
        key, *rest = line.split(maxsplit=1)
        if not rest:
            raise DsnError(f"{key[:60]!r} has no value. Complete or delete the line.", path, number)
        if key in table:
            raise DsnError(f"{key!r} is also on line {table[key][0]}. Keep one.", path, number)
        table[key] = number, rest[0]
    return table


def read_wav_scp(path: Path) -> dict[str, Source]:
    """Recordings by id. A command is never run: sph2pipe's file is read directly."""
    sources = {}
    for key, (line, entry) in read_table(path).items():
        channel = None
        if entry.endswith("|"):
            if not (match := _SPH2PIPE.fullmatch(entry)):
                raise DsnError(
                    "is a command pipe, and commands in a corpus are never run. "
                    "Write its output to an audio file, and list that file instead.",
                    path,
                    line,
                )
            entry, channel = match["file"], int(match["channel"]) - 1 if match["channel"] else None
        # Kaldi's paths count from the recipe's folder, usually two above data/train.
        places = [folder / entry for folder in [*path.absolute().parents[:3], Path()]]
        sources[key] = Source(next(filter(os.path.isfile, places), places[0]), channel=channel)
    return sources


def read_segments(path: Path) -> dict[str, tuple[int, str, float, float | None]]:
    """(line, recording, start, end) by utterance id. An end of -1, the file's end, is None."""
    spans = {}
    for key, (line, rest) in read_table(path).items():
        fields = rest.split()
        if len(fields) != 3:
            raise DsnError(
                "expected 'utterance recording start end'. Add the times; an end of -1 "
                "means the end of the recording.",
                path,
                line,
            )
        start, end = (parse_seconds(field, path, line) for field in fields[1:])
        spans[key] = line, fields[0], start, None if end == -1 else end
    return spans


def read_ctm(path: Path) -> dict[tuple[str, str], list[Segment]]:
    """Segments by (recording, channel). Of a set of alternatives, the first is kept."""
    entries = defaultdict(list)
    skipping = False
    for number, line in numbered_lines(read_text(path)):
        if line.startswith((";;", "#")):
            continue
        fields = line.split()
        if len(fields) < 5:
            raise DsnError(
                f"expected 'recording channel start duration label', found {line[:60]!r}. "
                "Fix the line, or start it with ;; if it is a comment.",
                path,
                number,
            )
        if fields[4] in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            skipping = fields[4] == "<ALT>"
        elif not skipping:
            start, duration = (parse_seconds(field, path, number) for field in fields[2:4])
            segment = Segment(
                start, round(start + duration, 9), clean_label(fields[4]), line=number
            )
            entries[fields[0], fields[1]].append(segment)
    return {key: sorted(found, key=lambda s: s.start) for key, found in entries.items()}


def write_ctm(recording: str, segments: Iterable[Segment]) -> str:
    name = one_line(recording, "_")
    return "".join(
        f"{name} 1 {s.start:.6f} {s.duration:.6f} {one_line(s.label, '_')}"
        + ("\n" if s.probability is None else f" {s.probability:.3f}\n")
        for s in segments
    )
