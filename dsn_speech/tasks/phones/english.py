"""A model of CMU's English phones takes other spellings of them, and can answer in IPA."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import (
    CMU,
    CMU_TO_IPA,
    cmu_phone,
    english_phones,
    is_sampa,
    is_silence,
    silence_of,
    to_cmu,
)
from dsn_speech.corpora.corpus import Corpus

_MOST_OF_CMU = 36


def ipa_labels(labels: Sequence[str]) -> tuple[str, ...]:
    if not CMU.issuperset(labels):
        raise DsnError(
            "IPA is known only for CMU's English phones, which this model does not use. Drop `ipa`."
        )
    return tuple(CMU_TO_IPA[phone] for phone in labels)


def numbers_of_spellings(given: Collection[str], labels: Sequence[str]) -> dict[str, int]:
    """The place in a model's `labels` of each `given` label that it has, in any usual spelling."""
    numbers = {label: number for number, label in enumerate(labels)}
    is_english = CMU.issuperset(numbers) or numbers.keys() <= set(CMU_TO_IPA.values())
    # A model of TIMIT's phones, or of ARPAbet in capitals, still has most of a dictionary's.
    has_most_of_cmu = len(CMU & {label.lower() for label in labels}) >= _MOST_OF_CMU
    known = {}
    for label, phone in english_phones(given).items():
        spellings = [label]
        if is_english or has_most_of_cmu:
            spellings += [phone, phone.upper(), CMU_TO_IPA.get(phone, phone)]
        if is_silence(label):
            spellings.append(silence_of(labels) or label)
        if own := next((name for name in spellings if name in numbers), None):
            known[label] = numbers[own]
    return known


def with_silence_of(corpus: Corpus, labels: Sequence[str]) -> Corpus:
    """A model that learnt from transcripts calls a pause sil, whatever the labels call it."""
    others = {label for label in corpus.label_counts() if is_silence(label)} - set(labels)
    if len(others) != 1 or "sil" not in labels or set(labels) == CMU:
        return corpus
    (other,) = others
    renamed = []
    for u in corpus.utterances:
        segments = tuple(replace(s, label="sil") if s.label == other else s for s in u.segments)
        renamed.append(replace(u, segments=segments))
    return corpus.holding(renamed).noted(f"{other!r} is scored as the model's 'sil'.")


def in_cmu_phones(corpus: Corpus) -> Corpus:
    labels = corpus.label_counts()
    if CMU.issuperset(labels) or is_sampa(labels):
        return corpus
    # ARPAbet is left to `to_cmu`, which needs TIMIT's closures as they are.
    ipa = english_phones([label for label in labels if cmu_phone(label) not in CMU])
    utterances = []
    for u in corpus.utterances:
        respelled = [replace(s, label=ipa.get(s.label, s.label)) for s in u.segments]
        utterances.append(replace(u, segments=to_cmu(respelled)))
    return replace(corpus.holding(utterances), set_names={}).noted(
        "The labels were mapped to the model's CMU phones, where they have one."
    )
