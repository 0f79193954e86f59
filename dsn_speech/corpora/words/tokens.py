"""Ordinary text as words."""

import re
import unicodedata
from collections.abc import Iterator

_APOSTROPHES = str.maketrans("’‘`´‐‑", "''''--", "\u00ad\u200b\ufeff")
# A remark in brackets, such as [door slams], is one word. Dashes part words, and hyphens do not.
_TOKEN = re.compile(r"\[[^\[\]\n]{1,60}\]|<[^<>\n]{1,60}>|\{[^{}\n]{1,60}\}|[^\s\[\]<>{}]+")
_BREAK = re.compile(r"--+|\.\.+|[–—―…;!?()“”\"«»。、，]|(?<![0-9]),|,(?![0-9])")
_PARENTHESES = re.compile(r"\(([^()]{1,200})\)")
# Symbols that are read aloud.
_SPOKEN = "$£€%&+@="


def tokens_of(text: str) -> Iterator[tuple[str, bool]]:
    """Each word in lower case, and whether it is in brackets of any kind.

    It keeps any full stop or apostrophe that may belong to it.
    """
    plain = unicodedata.normalize("NFC", text).translate(_APOSTROPHES).lower()
    for number, part in enumerate(_PARENTHESES.split(plain)):
        for token in _TOKEN.findall(part):
            if is_remark(token):
                yield token, True
            else:
                yield from (
                    (word, number % 2 == 1) for word in _BREAK.split(token) if bare_word(word)
                )


def dictionary_key(word: str) -> str:
    """A dictionary's word, spelled as a token would be."""
    return word.translate(_APOSTROPHES).lower()


def is_remark(token: str) -> bool:
    return token[0] in "[<{"


def bare_word(token: str, keep: str = "") -> str:
    """Without the punctuation at its ends, but for the marks to `keep`."""
    if token.isalnum() or (token and is_remark(token)):
        return token
    marks = {c for c in token if unicodedata.category(c)[0] in "PSC" and c not in _SPOKEN + keep}
    return token.strip("".join(marks))


def letters_of(word: str) -> tuple[str, ...]:
    """Each with its accents, and with marks such as ʰ and ː. An inner apostrophe is a letter."""
    letters: list[str] = []
    for character in word:
        kind = unicodedata.category(character)
        is_mark = kind == "Lm" or character == ":" or "\u0300" <= character <= "\u036f"
        if letters and is_mark:
            letters[-1] += character
        elif kind[0] in "LM" or character == "'":
            letters.append(character)
    return tuple(letters)
