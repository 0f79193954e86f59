"""Spreadsheet-like files: clip manifests and label maps in, CSV out."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.errors import DsnError
from dsn_speech.formats.text import clean_label, numbered_lines, parse_seconds, read_text

_COLUMNS = {
    **dict.fromkeys(["path", "file", "filename", "audio"], "path"),
    **dict.fromkeys(["label", "class"], "label"),
    **{name: name for name in ("speaker", "start", "end", "split")},
}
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


def _records(text: str, separator: str, path: Path) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DsnError(f"is not CSV ({error}). Check its quotes.", path, reader.line_num) from None
    return [(line, row) for line, row in rows if any(row) and not row[0].startswith("# ")]


def read_manifest(path: Path, problems: list[DsnError] | None = None) -> list[ManifestRow]:
    """Rows below the header, which is the first row that names a path and a label column.

    A bad row is added to `problems` if that is given, and otherwise raises.
    """
    text = read_text(path)
    for separator in ",;\t|":
        if not re.search(
            rf"(?im)(^|[{separator}])\W*(label|class)\W*($|[{separator}])", text[:65536]
        ):
            continue
        records = _records(text, separator, path)
        for index, (line, cells) in enumerate(records):
            header = [_COLUMNS.get(cell.casefold(), "") for cell in cells]
            if "path" in header and "label" in header:
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise DsnError(f"has two {twice[0]} columns. Rename one.", path, line)
                rows = [record for record in records[index + 1 :] if record[1] != cells]
                return list(_manifest_rows(header, rows, path, problems))
    raise DsnError(
        "has no header row with 'path' and 'label' columns. Add one; 'speaker', 'start', "
        "'end' and 'split' are optional.",
        path,
    )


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


def read_label_map(path: Path) -> dict[str, str]:
    """Lines of 'old new'. A label alone on its line maps to "", which ignores it."""
    mapping: dict[str, str] = {}
    for number, line in numbered_lines(read_text(path)):
        if line.startswith("# ") and len(line.split()) > 2:
            continue
        separator = next((mark for mark in "\t;," if mark in line[1:]), None)
        rows = _records(line, separator, path) if separator else [(1, line.split())]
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
