"""Praat TextGrids in the long and short text formats.

Praat reads both as one stream of numbers, quoted strings and <flags>, and skips the rest.
So does this reader. Texts are kept exactly, so that a tier can be written back unchanged.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.formats.text import is_number, parse_seconds, peek_text, read_text
from dsn_speech.formats.tiers import Tier, has_marked_times

_TOKEN = re.compile(r'"((?:[^"]++|"")*+)"|![^\n]*|\[[^\]\n]{0,20}\]|([^\s"=\[!]+|")')


@dataclass(frozen=True)
class TextGrid:
    start: float
    end: float
    tiers: tuple[Tier, ...]


class _Values:
    """The values of a TextGrid, taken one at a time."""

    def __init__(self, text: str, path: Path):
        self.path = path
        self.line = 1
        self._tokens = self._scan(text)

    def _scan(self, text: str) -> Iterator[tuple[str, str]]:
        seen = 0
        for match in _TOKEN.finditer(text):
            self.line += text.count("\n", seen, match.start())
            seen = match.start()
            string, word = match.groups()
            if string is not None:
                yield "text", string.replace('""', '"')
            elif word == '"':
                yield "quote that is never closed", word
            elif word and word.startswith("<"):
                yield "flag", word
            elif word and (is_number(word) or word[0].isdigit()):
                yield "number", word

    def take(self, kind: str) -> str:
        found, value = next(self._tokens, ("file that ends early", ""))
        if found != kind:
            raise self.error(f"expected a {kind} but found a {found} {value[:40]!r}")
        return value

    def time(self) -> float:
        return parse_seconds(self.take("number"), self.path, self.line)

    def count(self) -> int:
        value = self.time()
        if value < 0 or not value.is_integer():
            raise self.error(f"expected a count but found {value}")
        return int(value)

    def finish(self) -> None:
        if next(self._tokens, None):
            raise self.error("there are more intervals or tiers than its sizes announce")

    def error(self, cause: str) -> DsnError:
        return DsnError(f"{cause}. Save the TextGrid again from Praat.", self.path, self.line)


def read_textgrid(path: Path, encoding: str = "") -> TextGrid:
    if peek_text(path, 16).startswith("ooBinaryFile"):
        raise DsnError("is a binary TextGrid. Save it from Praat as a text file.", path)
    values = _Values(read_text(path, encoding), path)
    if not values.take("text").startswith("ooTextFile") or values.take("text") != "TextGrid":
        raise values.error("this is not a TextGrid text file")
    start, end = values.time(), values.time()
    count = values.count() if values.take("flag") == "<exists>" else 0
    tiers = tuple(_read_tier(values) for _ in range(count))
    values.finish()
    return TextGrid(start, end, tiers)


def _read_tier(values: _Values) -> Tier:
    kind = values.take("text")
    if kind not in ("IntervalTier", "TextTier"):
        raise values.error(f"unknown tier class {kind[:40]!r}")
    name = values.take("text")
    start = values.time()
    end = values.time()
    points = kind == "TextTier"
    segments = []
    for _ in range(values.count()):
        first = values.time()
        line = values.line
        last = first if points else values.time()
        segments.append(Segment(first, last, values.take("text"), line=line))
    return Tier(name, start, end, tuple(segments), points, by_aligner=has_marked_times(segments))


def interval_tier(name: str, segments: Sequence[Segment], start: float, end: float) -> Tier:
    """A tier over [start, end] with no gaps or overlaps, as Praat requires."""
    intervals = []
    reached = start
    for segment in segments:
        first, last = max(segment.start, reached), min(segment.end, end)
        if last <= first:
            continue
        if first > reached:
            intervals.append(Segment(reached, first, ""))
        intervals.append(Segment(first, last, segment.label))
        reached = last
    if reached < end:
        intervals.append(Segment(reached, end, ""))
    return Tier(name, start, end, tuple(intervals))


def write_textgrid(grid: TextGrid) -> str:
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [f"xmin = {grid.start}", f"xmax = {grid.end}", "tiers? <exists>"]
    lines += [f"size = {len(grid.tiers)}", "item []:"]
    for number, tier in enumerate(grid.tiers, start=1):
        kind, items = ("TextTier", "points") if tier.points else ("IntervalTier", "intervals")
        body = [f'class = "{kind}"', f"name = {_quote(tier.name)}"]
        body += [f"xmin = {tier.start}", f"xmax = {tier.end}"]
        body.append(f"{items}: size = {len(tier.segments)}")
        for index, s in enumerate(tier.segments, start=1):
            if tier.points:
                fields = [f"number = {s.start}", f"mark = {_quote(s.label)}"]
            else:
                fields = [f"xmin = {s.start}", f"xmax = {s.end}", f"text = {_quote(s.label)}"]
            body += [f"{items} [{index}]:", *(f"    {field}" for field in fields)]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in body)]
    return "\n".join(lines) + "\n"


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
