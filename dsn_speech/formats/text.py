"""What all text formats share: decoding, numbers and label spelling."""

import codecs
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError

_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


class EncodingError(DsnError):
    """A file's bytes are not text in the encoding that it was read in."""


def read_text(path: Path, encoding: str = "", *, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """The file's text with "\\n" line ends."""
    if not path.is_file():
        raise DsnError("no such file. Check the path.", path)
    if path.stat().st_size > limit:
        raise DsnError(f"is over the limit of {limit >> 20} MB. Split or shorten it.", path)
    text = decode(path.read_bytes(), path, encoding)
    if "\0" in text:
        raise EncodingError(
            "is a binary file, or UTF-16 without a byte-order mark. Save it as UTF-8 text, or "
            "name its encoding, as in `encoding='utf-16-le'`.",
            path,
            1,
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def decode(data: bytes, path: Path, encoding: str = "") -> str:
    """UTF-8, or UTF-16 with a BOM. `encoding` is for any other text, and nothing is guessed."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif not encoding or _is_plainly_utf8(data):
        encoding = "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        before = data[: getattr(error, "start", 0)].replace(b"\0", b"")
        raise EncodingError(
            f"is not {encoding.upper()} text. Save it as UTF-8, or name its encoding with "
            "`encoding`, such as cp1252 (Western Windows), mac_roman, cp1251 or shift_jis.",
            path,
            len(re.findall(rb"\r\n?|\n", before)) + 1,
        ) from None


def _is_plainly_utf8(data: bytes) -> bool:
    """A corpus may mix old files with new ones, which an old encoding would garble."""
    return not data.isascii() and data.decode(errors="ignore").encode() == data


def peek_text(path: Path, size: int = limits.TEXT_FILE_BYTES) -> str:
    """A file's ASCII skeleton, whatever its encoding: enough to tell its format, not to read it."""
    if not path.is_file() or path.stat().st_size > limits.TEXT_FILE_BYTES:
        return ""
    with path.open("rb") as file:
        data = file.read(min(size, path.stat().st_size))
    return data.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", errors="ignore")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Lines that hold more than separators, each with its number."""
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip().strip(",;\t "):
            yield number, line.strip()


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field.strip()) is not None


def parse_seconds(field: str, path: Path, line: int | None) -> float:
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


def name_key(name: str) -> str:
    """The same for names of files or speakers that differ only in case or composition."""
    return unicodedata.normalize("NFC", name).casefold()


def one_line(label: str, gap: str = " ") -> str:
    """A label that cannot break out of its line or column."""
    return gap.join(label.split())
