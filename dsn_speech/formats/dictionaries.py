"""Pronunciation dictionaries: the Montreal Forced Aligner's, Kaldi's and CMU's."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.formats.text import clean_label, is_number, numbered_lines, read_text

_ENTRY = re.compile(r'(?P<word>"[^"]+"|\S+?)(?: *[\t;,]| |$)\s*(?P<rest>.*)')
_VARIANT_NUMBER = re.compile(r"(?<=.)\([0-9]+\)$")
_COMMENT = re.compile(r"^(;;;|#\s).*|\s#\s.*")
# MFA gives a pronunciation's probability, and three numbers for the pauses around it.
_MOST_NUMBERS = 4
_LONGEST_PHONE = 4


class Entry(NamedTuple):
    word: str
    phones: tuple[str, ...]
    line: int = 0


def parse_entry(line: str, number: int = 0) -> Entry | None:
    """None for a comment. Any probabilities are still among the phones."""
    if not (match := _ENTRY.fullmatch(clean_label(_COMMENT.sub("", line)))):
        return None
    word, rest = match["word"], match["rest"].rstrip(";,\t")
    if len(word) > 2 and word[0] == word[-1] == '"':
        word, rest = word[1:-1], rest.strip('"')
    return Entry(_VARIANT_NUMBER.sub("", word), tuple(rest.split()), number)


def read_dictionary(path: Path, encoding: str = "") -> list[Entry]:
    """Lines of a word and its phones, perhaps with probabilities between, which are dropped."""
    lines = list(numbered_lines(read_text(path, encoding)))
    for number, line in lines:
        inner_cells = (cell.split() for cell in _COMMENT.sub("", line).split("\t")[1:-1])
        if any(len(cell) > 1 and not is_number(cell[0]) for cell in inner_cells):
            raise DsnError(
                "has a column after the phones. Delete it, or put # before it.", path, number
            )
    entries = _below_title([entry for n, line in lines if (entry := parse_entry(line, n))])
    # SAMPA has phones that are digits, so a whole number alone does not show a probability.
    numbers = [e.phones[0] for e in entries if e.phones and is_number(e.phones[0])]
    if len(numbers) == len(entries) or not all(map(str.isdigit, numbers)):
        entries = [entry._replace(phones=_without_numbers(entry.phones)) for entry in entries]
    for entry in entries:
        if not entry.phones:
            cure = "Give them after it, with spaces between, or delete the line."
            raise DsnError(f"{entry.word[:40]!r} has no phones. {cure}", path, entry.line)
    if not entries:
        raise DsnError("has no entries. Write a word and its phones on each line.", path)
    return entries


def _without_numbers(fields: tuple[str, ...]) -> tuple[str, ...]:
    numbers = takewhile(lambda f: is_number(f) and f not in "23456789", fields[:_MOST_NUMBERS])
    return fields[len(list(numbers)) :]


def _below_title(entries: Sequence[Entry]) -> list[Entry]:
    """A title or a header has a long word where a phone should be, which no other line has."""
    counts = Counter(phone for entry in entries for phone in entry.phones)

    def is_title(entry: Entry) -> bool:
        long = (p for p in entry.phones if len(p) > _LONGEST_PHONE and p.isascii() and p.isalpha())
        return any(counts[word] == 1 for word in long)

    return list(dropwhile(is_title, entries))
