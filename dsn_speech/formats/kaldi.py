"""Kaldi's tables, and NIST's CTM."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment, Source
from dsn_speech.formats.paths import as_stored
from dsn_speech.formats.text import clean_label, numbered_lines, one_line, parse_seconds, read_text

# How `write_ctm` spells a line. Kaldi and SCTK write two or three decimals.
CTM_MARK = re.compile(r"^\S* 1 [0-9]+\.[0-9]{6} [0-9]+\.[0-9]{6} .*[01]\.[0-9]{3}$", re.MULTILINE)

_FILE = r"""(?P<file>[^\s|;&`$<>"'-][^\s|;&`$<>]*|"[^"`$]+"|'[^']+')"""
_SOX_OPTIONS = r"(?: (?:-[rbec] ?[\w-]+|-t \w+|-[RDGq]))*"
_SOX_CHANNEL = r"(?: remix (?P<channel>[1-9]))?"
_FFMPEG_OPTIONS = r"(?: (?:-(?:v|loglevel|ar|ac|acodec|c:a|f) \w+|-(?:y|nostdin|hide_banner|vn)))*"
# Commands that only convert a file, so that reading it directly gives the same speech.
_CONVERSIONS = [
    re.compile(r"(?:\S*/)?" + command.replace(" ", r"\s+") + r"\s*\|")
    for command in (
        rf"sph2pipe(?: (?:-p|-f \w+|-c (?P<channel>[12])))* {_FILE}",
        rf"flac(?: (?:-[cds]+|--(?:stdout|decode|silent)))+ {_FILE}",
        rf"sox(?: (?:-t (?!raw)\w+|-[RDGq]))* {_FILE}{_SOX_OPTIONS} -{_SOX_CHANNEL}",
        rf"ffmpeg{_FFMPEG_OPTIONS} -i {_FILE}{_FFMPEG_OPTIONS} (?:-|pipe:1)",
        rf"cat {_FILE}",
    )
]


@dataclass(frozen=True)
class Span:
    """A line of `segments`. With no `end` it runs to the recording's. Channels count from 0."""

    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    line: int = 0


def read_table(
    path: Path, encoding: str = "", *, empty: bool = False
) -> dict[str, tuple[int, str]]:
    """Each id's line number and the rest of its line, which may be `empty` if that is allowed."""
    table: dict[str, tuple[int, str]] = {}
    for number, line in numbered_lines(read_text(path, encoding)):
        key, *rest = line.split(maxsplit=1)
        if not rest and not empty:
            raise DsnError(f"{key[:60]!r} has no value. Complete or delete the line.", path, number)
        if (key := clean_label(key)) in table:
            raise DsnError(f"{key!r} is also on line {table[key][0]}. Keep one.", path, number)
        table[key] = number, "".join(rest)
    return table


def read_wav_scp(path: Path, encoding: str = "") -> dict[str, Source]:
    """Recordings by id. A command is never run: the file that it converts is read directly."""
    sources = {}
    for key, (line, entry) in read_table(path, encoding).items():
        channel = None
        if entry.endswith("|"):
            if not (match := next(filter(None, (c.fullmatch(entry) for c in _CONVERSIONS)), None)):
                raise DsnError(
                    "is a command pipe, and commands in a corpus are never run. "
                    "Write its output to an audio file, and list that file instead.",
                    path,
                    line,
                )
            entry = match["file"].strip("\"'")
            if number := match.groupdict().get("channel"):
                channel = int(number) - 1
        # Kaldi's paths count from the recipe's folder, usually two above data/train.
        folders = [*path.absolute().parents[:3], Path()]
        found = next(filter(None, (as_stored(folder / entry) for folder in folders)), None)
        sources[key] = Source(found or folders[0] / entry, channel=channel)
    return sources


def read_segments(path: Path, encoding: str = "") -> dict[str, Span]:
    """By utterance id."""
    spans = {}
    for key, (line, rest) in read_table(path, encoding).items():
        recording, *fields = rest.split()
        if len(fields) not in (2, 3) or not re.fullmatch("[0-9]{0,3}", "".join(fields[2:])):
            raise DsnError(
                "expected 'utterance recording start end', and perhaps a channel's number. "
                "Add the times; an end of -1 means the end of the recording.",
                path,
                line,
            )
        start, end = (parse_seconds(field, path, line) for field in fields[:2])
        channel = int(fields[2]) if fields[2:] else None
        spans[key] = Span(clean_label(recording), start, None if end == -1 else end, channel, line)
    return spans


def read_reco2file(path: Path, encoding: str = "") -> dict[tuple[str, str], str]:
    """Recording ids by the (file, channel) that a CTM calls them."""
    recordings = {}
    for key, (line, rest) in read_table(path, encoding).items():
        if len(fields := clean_label(rest).split()) != 2:
            raise DsnError("expected 'recording file channel'. Fix the line.", path, line)
        recordings[fields[0], fields[1]] = key
    return recordings


def read_ctm(path: Path, encoding: str = "") -> dict[tuple[str, str], list[Segment]]:
    """Segments by (recording, channel). Of a set of alternatives, the first is kept."""
    entries = defaultdict(list)
    skipping = False
    for number, line in numbered_lines(read_text(path, encoding)):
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
            entries[clean_label(fields[0]), fields[1]].append(segment)
    return {key: sorted(found, key=lambda s: s.start) for key, found in entries.items()}


def write_ctm(recording: str, segments: Iterable[Segment]) -> str:
    name = one_line(recording, "_")
    return "".join(
        f"{name} 1 {s.start:.6f} {s.duration:.6f} {one_line(s.label, '_')}"
        + ("\n" if s.probability is None else f" {s.probability:.3f}\n")
        for s in segments
    )
