"""How a transcript's words are pronounced: by a dictionary, by their letters, or as written."""

import gzip
import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, islice, product, starmap
from pathlib import Path

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError, listed
from dsn_speech.core.phone_sets import is_arpabet
from dsn_speech.core.records import SPOKEN_NOISE, Pronunciation, Transcript, Word
from dsn_speech.core.settings import NEED_NO_DICTIONARY, CorpusSettings
from dsn_speech.corpora.words.numbers import readings_of
from dsn_speech.corpora.words.tokens import (
    bare_word,
    dictionary_key,
    is_remark,
    letters_of,
    tokens_of,
)
from dsn_speech.formats.dictionaries import parse_entry, read_dictionary
from dsn_speech.formats.text import clean_label

CMUDICT = Path(__file__).parents[2] / "data" / "cmudict" / "cmudict.dict.gz"

Lexicon = Callable[[Transcript], tuple[Word, ...]]

_MOST_PRONUNCIATIONS = 24
_LONGEST_UNKNOWN_PHONES = 18
_REMARK_PHONES = 4
_MOST_LISTED = 30
_NOISES = (SPOKEN_NOISE, "nsn")
_PARTS = re.compile(r"[0-9][0-9,.:]*(?:st|nd|rd|th|'?s)?(?![^\W\d])|[0-9]+|[&+@=]|[^-/.:_&+@=0-9]+")
# The sound of "'s" after each of CMU's phones, where it is not Z.
_POSSESSIVES: dict[str, Pronunciation] = {
    **dict.fromkeys(["P", "T", "K", "F", "TH"], ("S",)),
    **dict.fromkeys(["S", "Z", "SH", "ZH", "CH", "JH"], ("IH0", "Z")),
}


def lexicon_for(settings: CorpusSettings) -> Lexicon:
    if settings.dictionary and settings.transcripts in NEED_NO_DICTIONARY:
        raise DsnError(f"`transcripts={settings.transcripts!r}` needs no `dictionary`. Drop one.")
    read = {"phones": _as_phones, "letters": _by_letters}.get(settings.transcripts)
    words_of = read or _Dictionary(settings.dictionary, settings.encoding).words_of

    def lexicon(transcript: Transcript) -> tuple[Word, ...]:
        if len(transcript.text) > (limit := limits.TRANSCRIPT_CHARACTERS):
            cause = f"has over {limit:,} characters, more than one recording can hold."
            raise DsnError(f"{cause} Check the file.", transcript.path, transcript.line)
        return words_of(transcript.text)

    return lexicon


def is_unknown(word: Word) -> bool:
    """Whether it has no pronunciation, or only the one that dictionaries give to a noise."""
    return all(phones[0].lower() in _NOISES for phones in word.pronunciations)


def unknown_words(words: Iterable[Word]) -> Counter[str]:
    """How often each occurs. A remark in brackets is not meant as a word."""
    unknown = (word.label for word in words if not word.pronunciations)
    return Counter(label for label in unknown if label and not is_remark(label))


def are_mostly_unknown(words: Sequence[Word]) -> bool:
    """Whether there are enough of them to show another language, or the wrong dictionary."""
    count = unknown_words(words).total()
    return count >= 4 and count > 0.7 * len(words)


def unknown_words_note(unknown: Counter[str]) -> str:
    counts = [f"{word[:40]} ({count})" for word, count in unknown.most_common()]
    return f"Words that are not in the dictionary, and how often: {listed(counts, _MOST_LISTED)}."


def rough_length(word: Word) -> int:
    """How many of the shortest phones an unknown word lasts at least: 45 ms for each letter."""
    if not word.label:
        return 1
    if is_remark(word.label):
        return _REMARK_PHONES
    return min(len(word.label) * 3 // 2, _LONGEST_UNKNOWN_PHONES)


def _as_phones(text: str) -> tuple[Word, ...]:
    return tuple(Word.of_phone(clean_label(phone)) for phone in text.split())


def _by_letters(text: str) -> tuple[Word, ...]:
    words = []
    for token, is_optional in tokens_of(text):
        word = bare_word(token)
        letters = () if is_remark(word) else letters_of(word)
        words.append(Word(word, (letters,) if letters else (), is_optional))
    return tuple(words)


class _Dictionary:
    """The user's entries. If they are in CMU's phones, or there are none, CMUdict has the rest."""

    def __init__(self, path: str, encoding: str):
        self._own: dict[str, list[Pronunciation]] = defaultdict(list)
        for entry in read_dictionary(Path(path), encoding) if path else ():
            self._own[dictionary_key(entry.word)].append(entry.phones)
        entries = chain.from_iterable(self._own.values())
        self._is_english = is_arpabet(list(chain.from_iterable(entries)))
        self._word = cache(self._new_word)

    def words_of(self, text: str) -> tuple[Word, ...]:
        return tuple(starmap(self._word, tokens_of(text)))

    def _new_word(self, token: str, is_optional: bool) -> Word:
        word = bare_word(token)
        quoted = bare_word(token, keep="'")
        if self._listed(quoted):  # As in 'em and goin', the apostrophe is part of it.
            word = quoted
        found = self._said(word) or self._listed(f"{word}.")
        if not found and not is_remark(word):
            found = _in_turn(map(self._said, _PARTS.findall(word)))
        return Word(word, tuple(dict.fromkeys(found)), is_optional)

    def _said(self, word: str) -> list[Pronunciation]:
        """A word that has no parts, though a number may be read as several."""
        if found := self._listed(word):
            return found
        readings = [_in_turn(map(self._said, own.split())) for own in readings_of(word)]
        if readings or not self._is_english:
            return list(chain.from_iterable(readings))
        if word.endswith("'s"):
            stems = self._listed(word.removesuffix("'s"))
            return [(*stem, *_POSSESSIVES.get(stem[-1], ("Z",))) for stem in stems]
        letters = unicodedata.normalize("NFKD", word)
        return self._listed("".join(c for c in letters if not unicodedata.combining(c)))

    def _listed(self, word: str) -> list[Pronunciation]:
        return self._own.get(word) or (_in_cmudict(word) if self._is_english else [])


def _in_turn(parts: Iterable[Sequence[Pronunciation]]) -> list[Pronunciation]:
    """The pronunciations of parts that are said one after another. None if any part has none."""
    combinations = islice(product(*parts), _MOST_PRONUNCIATIONS)
    return [tuple(chain.from_iterable(own)) for own in combinations if own]


def _in_cmudict(word: str) -> list[Pronunciation]:
    """Parsing all of it would take longer than aligning a sentence."""
    lines = _cmudict_lines()
    found = []
    for start in (f"{word} ", f"{word}("):
        own = lines[bisect_left(lines, start) : bisect_left(lines, f"{start}~")]
        found += [entry.phones for line in own if (entry := parse_entry(line))]
    return found


@cache
def _cmudict_lines() -> list[str]:
    return sorted(gzip.decompress(CMUDICT.read_bytes()).decode().splitlines())
