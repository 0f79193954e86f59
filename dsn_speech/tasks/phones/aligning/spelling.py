"""A transcript's phones as a model's, whichever way its dictionary spells them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import CMU_TO_IPA, cmu_phone, silence_of
from dsn_speech.core.records import SPOKEN_NOISE, Pronunciation, Word
from dsn_speech.corpora.words.lexicon import is_unknown, rough_length
from dsn_speech.tasks.phones.english import numbers_of_spellings

_UNSTRESSED_IN_IPA = {"AH0": "ə", "ER0": "ɚ"}


class SpelledWord(NamedTuple):
    """For each pronunciation: its phones' `numbers` in the model, and their `labels` for users."""

    numbers: list[tuple[int, ...]]
    labels: list[Pronunciation]


def pause_number(labels: Sequence[str]) -> int | None:
    silence = silence_of(labels)
    return labels.index(silence) if silence else None


class Spelling:
    """A phone that the model lacks gets the filler's number, which is past the last label's.

    Attributes:
        lacking: How often each such phone occurs.
        known_share: The share of the words' phones that the model has.
        has_only_these: Whether the model has no other phones.
    """

    def __init__(self, labels: Sequence[str], words: Iterable[Word], *, as_given: bool = False):
        """With `as_given`, the labels for users are always the words' own phones."""
        self._as_given = as_given
        self._labels = labels
        self.filler = len(labels)
        counts: Counter[str] = Counter()
        for word, count in Counter(words).items():
            for phone in () if is_unknown(word) else set().union(*word.pronunciations):
                counts[phone] += count
        self._numbers = numbers_of_spellings(counts, labels)
        self.lacking = Counter({p: n for p, n in counts.items() if p not in self._numbers})
        self.known_share = 1 - self.lacking.total() / max(counts.total(), 1)
        self.has_only_these = len(set(self._numbers.values())) == len(labels)
        self._in_ipa = set(labels) == set(CMU_TO_IPA.values())
        self._spelled: dict[Word, SpelledWord] = {}

    def require_known(self, share: float, cure: str) -> None:
        if self.known_share < share:
            ((commonest, _),) = self.lacking.most_common(1)
            raise DsnError(
                f"{commonest[:40]!r} is not one of the model's phones: {' '.join(self._labels)}. "
                f"{cure}"
            )

    def notes(self) -> list[str]:
        names = " ".join(sorted(self.lacking))
        return [f"the model lacks {names}, timed only by the phones around"] if names else []

    def of(self, word: Word) -> SpelledWord:
        if word not in self._spelled:
            self._spelled[word] = self._new(word)
            if word.is_optional:
                self._spelled[word].numbers.append(())
        return self._spelled[word]

    def _new(self, word: Word) -> SpelledWord:
        if is_unknown(word):
            return SpelledWord([(self.filler,) * rough_length(word)], [(SPOKEN_NOISE,)])
        # Of those that differ only in stress, which the model cannot hear, the first is kept.
        distinct: dict[tuple[int, ...], Pronunciation] = {}
        for phones in word.pronunciations:
            distinct.setdefault(tuple(self._numbers.get(p, self.filler) for p in phones), phones)
        labels = [tuple(self._shown(p, word) for p in phones) for phones in distinct.values()]
        return SpelledWord(list(distinct), labels)

    def _shown(self, phone: str, word: Word) -> str:
        """A dictionary's own spelling, with its stress marks, unless IPA was asked for."""
        if self._as_given or phone not in self._numbers:
            return phone
        own = self._labels[self._numbers[phone]]
        if not word.label or cmu_phone(phone) == "sil":
            return own
        return _UNSTRESSED_IN_IPA.get(phone, own) if self._in_ipa else phone
