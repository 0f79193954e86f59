"""What all text formats share: decoding, numbers and label spelling."""

import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from dsn_speech import limits
from dsn_speech.errors import DsnError

_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def read_text(path: Path, *, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """The file's text with "\\n" line ends: UTF-8 or UTF-16, or else Windows-1252."""
    from bs4 import UnicodeDammit

    if not path.is_file():
        raise DsnError("no such file. Check the path.", path)
    if path.stat().st_size > limit:
        raise DsnError(f"is over the limit of {limit >> 20} MB. Split or shorten it.", path)
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise DsnError("is a binary file, not text. Save it as a UTF-8 text file.", path)
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines that hold more than separators, each with its number."""
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip().strip(",;\t "):
            yield number, line.strip()


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field.strip()) is not None


def parse_seconds(field: str, path: Path, line: int) -> float:
    """A time, with a decimal point or a decimal comma."""
    value = float(field.replace(",", ".")) if is_number(field) else math.nan
    if not math.isfinite(value):
        raise DsnError(
            f"{field[:40]!r} is not a time. Write seconds as a plain number, such as 1.25.",
            path,
            line,
        )
    return value


def parse_ticks(field: str, unit: str, path: Path, line: int) -> int:
    """A time that is a whole count of `unit`. "1.600" could be 1.6 or 1600, so it is refused."""
    if field.isascii() and field.isdigit() and len(field) < 16:
        return int(field)
    value = float(field.replace(",", ".")) if is_number(field) else math.nan
    if not value.is_integer() or re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", field):
        raise DsnError(
            f"{field[:40]!r} is not a whole number of {unit}. Write it as digits alone.",
            path,
            line,
        )
    return int(value)


def clean_label(label: str) -> str:
    """Trim and compose a label. Case is kept: SAMPA's S and s are different phones."""
    return unicodedata.normalize("NFC", label.strip())


def one_line(label: str, gap: str = " ") -> str:
    """A label that cannot break out of its line or column."""
    return gap.join(label.split())
