"""Label files with one segment a line: TIMIT's .phn, and Audacity's labels."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.text import (
    clean_label,
    is_number,
    numbered_lines,
    one_line,
    parse_seconds,
    parse_ticks,
    read_text,
)

# These formats have no comments, so we mark our own files with zeros that change no value.
# A .phn's start has one in front and its end two. Audacity's times have 7 and 9 decimals.
PHN_MARK = re.compile(r"^0(?:0|[1-9][0-9]*) 00[1-9][0-9]* ", re.MULTILINE)
AUDACITY_MARK = re.compile(r"^[0-9]+\.[0-9]{6}0\t[0-9]+\.[0-9]{6}000\t", re.MULTILINE)

_SEPARATED = re.compile(r'"?[0-9.]+"?\s*(?P<comma>,)\s*"?[0-9.]+"?\s*,|"?[0-9.,]+"?\s*(;|\t)')


def _fields(line: str, path: Path, number: int) -> list[str]:
    """Split on white space, or on the separator that a spreadsheet put after the first time."""
    if not (match := _SEPARATED.match(line)):
        return line.split(maxsplit=2)
    separator = match["comma"] or match[2]
    if separator == "\t" and not line.startswith('"'):
        # Not a spreadsheet's quoting: in SAMPA a leading quote marks stress.
        tabbed = [field.strip() for field in re.split(r"\t+", line, maxsplit=2)]
        return tabbed if len(tabbed) == 3 else line.split(maxsplit=2)
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=separator))]
    except csv.Error as error:
        raise DsnError(f"cannot be split into columns ({error}). Fix it.", path, number) from None


def timed_rows(text: str, path: Path, shape: str) -> Iterator[tuple[int, str, str, str]]:
    """(line, start, end, label) for each row below any title or header."""
    in_title = True
    for number, line in numbered_lines(text):
        # A comment (not a spreadsheet's #REF!), or Audacity's frequency range.
        if re.match(r"#(?![A-Z/0]+[!?]|N/A)|\\", line):
            continue
        fields = _fields(line, path, number)
        timed = re.match(r'"?[-+.]?[0-9]', line) or (len(fields) > 2 and is_number(fields[1]))
        if in_title and not timed:
            continue
        in_title = False
        if len(fields) < 2:
            raise DsnError(f"expected '{shape}', found {line[:60]!r}. Fix the line.", path, number)
        yield number, fields[0], fields[1], clean_label(fields[2]) if len(fields) > 2 else ""
    if in_title and text.strip():
        raise DsnError(f"has no line of the form '{shape}'. Add the times.", path, 1)


def read_phn(path: Path, rate: float, encoding: str = "") -> list[Segment]:
    """TIMIT's format, whose times count samples at `rate`."""
    segments = []
    for line, start, end, label in timed_rows(read_text(path, encoding), path, "start end label"):
        first, last = (parse_ticks(time, "samples", path, line) for time in (start, end))
        if not label:
            raise DsnError(
                "expected 'start end label', but the label is missing. Add it.", path, line
            )
        segments.append(Segment(first / rate, last / rate, _alone(label, path, line), line=line))
    return segments


def write_phn(segments: Iterable[Segment], rate: float, *, marked: bool = False) -> str:
    """`marked` spells the times as PHN_MARK expects."""
    line = "0{} 00{} {}\n" if marked else "{} {} {}\n"
    return "".join(
        line.format(round(s.start * rate), round(s.end * rate), one_line(s.label)) for s in segments
    )


def read_audacity(path: Path, encoding: str = "") -> list[Segment]:
    segments = []
    rows = timed_rows(read_text(path, encoding), path, "start<TAB>end<TAB>label")
    for line, start, end, label in rows:
        first, last = (parse_seconds(time, path, line) for time in (start, end))
        segments.append(Segment(first, last, _alone(label, path, line), line=line))
    return segments


def is_audacity(text: str) -> bool:
    """Tell labels from the transcript that many corpora keep under the same .txt name.

    TIMIT's transcripts start with two times as well, but whole ones, with spaces between.
    """
    pattern = r'^ *"?([0-9][0-9.,eE+-]*"?[\t;]|[0-9]+[.,][0-9]+"?[ ,]+)\s*"?[0-9]'
    return re.search(pattern, text, re.MULTILINE) is not None


def write_audacity(segments: Iterable[Segment]) -> str:
    """Predictions, with the times spelled as AUDACITY_MARK expects."""
    return "".join(f"{s.start:.6f}0\t{s.end:.6f}000\t{one_line(s.label)}\n" for s in segments)


def _alone(label: str, path: Path, line: int) -> str:
    if "\t" in label:
        raise DsnError(
            f"has more columns than a start, an end and a label: {label[:60]!r}. "
            "Delete the others.",
            path,
            line,
        )
    return label
