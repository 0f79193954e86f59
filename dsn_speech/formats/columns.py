"""Label files with one segment a line: TIMIT .phn, HTK and Festival .lab, and Audacity."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dsn_speech.errors import DsnError
from dsn_speech.formats.text import (
    clean_label,
    is_number,
    numbered_lines,
    one_line,
    parse_seconds,
    parse_ticks,
    read_text,
)
from dsn_speech.records import Segment

_HTK_TICKS_PER_SECOND = 10_000_000
_SEPARATED = re.compile(r'"?[0-9.]+"?\s*(?P<comma>,)\s*"?[0-9.]+"?\s*,|"?[0-9.,]+"?\s*(;|\t)')
_HTS_CONTEXT = re.compile(r"[^^]+\^[^-]+-([^+]+)\+[^=]+=.*?(\[[0-9]+\])?")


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


def _rows(text: str, path: Path, shape: str) -> Iterator[tuple[int, str, str, str]]:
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


def read_phn(path: Path, rate: float) -> list[Segment]:
    """TIMIT's format, whose times count samples at `rate`."""
    segments = []
    for line, start, end, label in _rows(read_text(path), path, "start end label"):
        first, last = (parse_ticks(time, "samples", path, line) for time in (start, end))
        if not label:
            raise DsnError(
                "expected 'start end label', but the label is missing. Add it.", path, line
            )
        segments.append(Segment(first / rate, last / rate, label, line=line))
    return segments


def write_phn(segments: Iterable[Segment], rate: float) -> str:
    return "".join(
        f"{round(s.start * rate)} {round(s.end * rate)} {one_line(s.label)}\n" for s in segments
    )


def read_audacity(path: Path) -> list[Segment]:
    return [
        Segment(parse_seconds(start, path, line), parse_seconds(end, path, line), label, line=line)
        for line, start, end, label in _rows(read_text(path), path, "start<TAB>end<TAB>label")
    ]


def is_audacity(path: Path) -> bool:
    """Tell labels from the transcript that many corpora keep under the same .txt name.

    TIMIT's transcripts start with two times as well, but whole ones, with spaces between.
    """
    pattern = r'^ *"?([0-9][0-9.,eE+-]*"?[\t;]|[0-9]+[.,][0-9]+"?[ ,]+)\s*"?[0-9]'
    return re.search(pattern, read_text(path), re.MULTILINE) is not None


def write_audacity(segments: Iterable[Segment]) -> str:
    return "".join(f"{s.start:.6f}\t{s.end:.6f}\t{one_line(s.label)}\n" for s in segments)


def read_lab(path: Path) -> list[Segment]:
    """Festival's format if a lone '#' ends a header, otherwise HTK's."""
    text = read_text(path)
    if text.lstrip().startswith("#!MLF!#"):
        raise DsnError(
            "is an HTK master label file (MLF), which is not read. "
            "Split it into one .lab file beside each recording.",
            path,
        )
    lines = list(numbered_lines(text))
    for index, (_, line) in enumerate(lines):
        if line == "#":
            return _festival(lines[:index], lines[index + 1 :], path)
    return _htk(text, path)


def _festival(
    header: list[tuple[int, str]], body: list[tuple[int, str]], path: Path
) -> list[Segment]:
    separators = [line.split()[-1] for _, line in header if line.startswith("separator ")]
    segments, start = [], 0.0
    for number, line in body:
        fields = line.split(maxsplit=2)
        if len(fields) < 2 or not is_number(fields[1]):
            raise DsnError(
                f"expected 'end colour label', found {line[:60]!r}. Fix the line.", path, number
            )
        end, label = parse_seconds(fields[0], path, number), "".join(fields[2:])
        label = label.split(separators[0])[0] if separators else label
        segments.append(Segment(start, end, clean_label(label), line=number))
        start = end
    return segments


def _htk(text: str, path: Path) -> list[Segment]:
    rows = list(_rows(text, path, "start end label"))
    # Sonic Visualiser and chord annotations keep seconds under the same extension.
    in_seconds = any(re.fullmatch(r"[0-9]+[.,][0-9]*[1-9]0*", row[2]) for row in rows)
    segments: list[Segment] = []
    for line, start, end, rest in rows:
        if in_seconds:
            first, last = (parse_seconds(time, path, line) for time in (start, end))
        else:
            first, last = (
                parse_ticks(time, "100 ns units", path, line) / _HTK_TICKS_PER_SECOND
                for time in (start, end)
            )
        # Later columns hold scores and the words above the phones.
        label = rest.split()[0] if rest else ""
        if context := _HTS_CONTEXT.fullmatch(label):
            label = context[1]
            if segments and context[2] not in (None, "[2]"):  # A later state of the same phone.
                first = segments.pop().start
        segments.append(Segment(first, last, label, line=line))
    return segments
