"""Spreadsheet-like files: clip manifests and label maps in, CSV out."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.text import clean_label, numbered_lines, parse_seconds, read_text

PATH_COLUMNS = dict.fromkeys(["path", "file", "filename", "audio"], "path")
_COLUMNS = {
    **PATH_COLUMNS,
    **dict.fromkeys(["label", "class"], "label"),
    **{name: name for name in ("speaker", "start", "end", "split")},
}
_NEEDED = {"path", "label"}
_MAP_HEADERS = (["from", "to"], ["old", "new"], ["source", "target"])


@dataclass(frozen=True)
class ManifestRow:
    line: int
    path: str
    label: str
    speaker: str
    start: float
    end: float | None
    split: str


class Table(NamedTuple):
    """The header's `line`, what each of its cells means, and (line, cells) for the `rows` below."""

    line: int
    header: list[str]
    rows: list[tuple[int, list[str]]]


def split_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """(line, cells) for each row that is not blank or a comment.

    A quote that opens no proper cell is text. Taken for quoting, it would swallow the rows below.
    """
    lines = text.split("\n")
    rows = []
    number = 0
    while number < len(lines):
        cells, used = _quoted_row(lines, number, separator) or (
            [_unquoted(cell.strip()) for cell in lines[number].split(separator)],
            1,
        )
        if any(cells) and not cells[0].startswith("# "):
            rows.append((number + 1, cells))
        number += used
    return rows


def _quoted_row(lines: list[str], first: int, separator: str) -> tuple[list[str], int] | None:
    """The cells of a properly quoted row, and how many lines it takes."""
    if '"' not in lines[first]:
        return None
    following = (lines[number] + "\n" for number in range(first, len(lines)))
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    # A second stray quote may close the first. Then each of the lines is a whole row by itself.
    own = lines[first : first + reader.line_num]
    if len(own) > 1 and min(own[0].count(separator), own[-1].count(separator)) >= len(cells) - 1:
        return None
    return [cell.strip() for cell in cells], len(own)


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def read_manifest(
    path: Path, problems: list[DsnError] | None = None, encoding: str = ""
) -> list[ManifestRow]:
    """Rows below the header, which is the first row that names a path and a label column.

    A bad row is added to `problems` if that is given, and otherwise raises.
    """
    if not (table := split_table(read_text(path, encoding), _COLUMNS, _NEEDED)):
        raise DsnError(
            "has no header row with 'path' and 'label' columns. Add one; 'speaker', 'start', "
            "'end' and 'split' are optional. A table of transcripts has 'path' and 'sentence'.",
            path,
        )
    line, header, rows = table
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DsnError(f"has two {twice[0]} columns. Rename one.", path, line)
    return list(_manifest_rows(header, rows, path, problems))


def has_manifest_header(text: str) -> bool:
    return find_header(text, _COLUMNS, _NEEDED) is not None


def find_header(
    text: str, columns: Mapping[str, str], needed: set[str]
) -> tuple[str, int, list[str]] | None:
    """The separator, and the header's line and cells. `columns` has what each heading means."""
    for separator in ",;\t|":
        for line, cells in split_rows(text[:65536], separator):
            if needed <= {columns.get(cell.casefold()) for cell in cells}:
                return separator, line, cells
    return None


def split_table(text: str, columns: Mapping[str, str], needed: set[str]) -> Table | None:
    """None if no row has the `needed` headings. Repeats of the header are left out."""
    if not (found := find_header(text, columns, needed)):
        return None
    separator, line, cells = found
    header = [columns.get(cell.casefold(), "") for cell in cells]
    rows = [row for row in split_rows(text, separator) if row[0] > line and row[1] != cells]
    return Table(line, header, rows)


def _manifest_rows(
    header: list[str],
    rows: list[tuple[int, list[str]]],
    path: Path,
    problems: list[DsnError] | None,
) -> Iterator[ManifestRow]:
    for line, cells in rows:
        try:
            yield _manifest_row(header, line, cells, path)
        except DsnError as error:
            if problems is None:
                raise
            problems.append(error)


def _manifest_row(header: list[str], line: int, cells: list[str], path: Path) -> ManifestRow:
    if any(cells[len(header) :]):
        raise DsnError(
            f"has {len(cells)} cells under {len(header)} headings. Quote any cell that holds "
            "the separator, such as a time with a decimal comma.",
            path,
            line,
        )
    row = dict(zip(header, cells, strict=False))
    for name in ("path", "label"):
        if not row.get(name):
            raise DsnError(f"has no {name}. Fill it in, or delete the row.", path, line)
    for name in ("path", "label", "speaker"):
        if "\n" in (cell := row.get(name, "")) or (cell.count('"') == 1 and cell[0] == '"'):
            raise DsnError(
                f"its {name} {cell[:40]!r} opens a quote. Close it in that cell, or delete it.",
                path,
                line,
            )
    start, end = (
        parse_seconds(row[name], path, line) if row.get(name) else None for name in ("start", "end")
    )
    return ManifestRow(
        line,
        row["path"].replace("\\", "/"),
        clean_label(row["label"]),
        clean_label(row.get("speaker", "")).casefold(),  # "Ben" and "ben" must share a split.
        start or 0.0,
        end,
        row.get("split", ""),
    )


def read_label_map(path: Path, encoding: str = "") -> dict[str, str]:
    """Lines of 'old new'. A label alone on its line maps to "", which ignores it."""
    mapping: dict[str, str] = {}
    for number, line in numbered_lines(read_text(path, encoding)):
        if line.startswith("# ") and len(line.split()) > 2:
            continue
        separator = next((mark for mark in "\t;," if mark in line[1:]), None)
        rows = split_rows(line, separator) if separator else [(1, line.split())]
        cells = [clean_label(cell) for _, row in rows for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if not mapping and [cell.casefold() for cell in cells] in _MAP_HEADERS:
            continue
        if len(cells) not in (1, 2):
            raise DsnError(
                f"expected 'old new', or a label alone to ignore it, but found {line[:60]!r}. "
                "Put a tab between labels that hold spaces, and '# ' before a comment.",
                path,
                number,
            )
        old, new = [*cells, ""][:2]
        if mapping.setdefault(old, new) != new:
            raise DsnError(f"maps {old!r} a second time, differently. Keep one.", path, number)
    return mapping


def write_csv(rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    """CSV in which text that a spreadsheet would run as a formula is marked as text."""
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(
        [f"'{c}" if isinstance(c, str) and c.lstrip().startswith(tuple("=+-@")) else c for c in row]
        for row in rows
    )
    return out.getvalue()
