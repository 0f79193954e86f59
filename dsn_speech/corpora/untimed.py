"""Giving a corpus's transcripts their phones, spread evenly until an aligner times them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import (
    CMU,
    english_phones,
    is_arpabet,
    is_silence,
    silence_of,
)
from dsn_speech.core.records import Segment, Utterance, Word
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.words.lexicon import (
    is_unknown,
    lexicon_for,
    rough_length,
    unknown_words,
    unknown_words_note,
)

_CURE = (
    "Give a `dictionary`; or `transcripts='phones'` for strings of phones; or "
    "`transcripts='letters'` for a phonemic spelling."
)
# Of all the letters. CMUdict knows many short words of other languages too.
_MOST_UNKNOWN = 0.3
_LEAST_AGREEMENT = 0.8


def with_words(
    corpus: Corpus, settings: CorpusSettings, mapping: Mapping[str, str], known: Collection[str]
) -> Corpus:
    """Transcripts that nobody asked for are passed over, if they do not suit the timed labels.

    Args:
        known: A model's labels, in which to spell the phones if the corpus has none of its own.
    """
    transcripts = {u.transcript for u in corpus.utterances if u.transcript}
    if not transcripts:
        return corpus
    lexicon = lexicon_for(settings)
    words = {transcript: lexicon(transcript) for transcript in transcripts}
    counts = Counter(w for u in corpus.utterances if u.transcript for w in words[u.transcript])
    timed = corpus.label_counts()
    labels = [label for label, _ in timed.most_common()] or list(known)
    spellings = _spellings(counts, labels, mapping)
    log = Log()
    cause = _unusable(counts, spellings, labels)
    if not settings.expects_transcripts and _are_like_phones(counts):
        cause = "they look like strings of phones."
    if cause:
        given = [u.transcript for u in corpus.utterances if u.transcript]
        cure = "Add them to the `dictionary`, or give another." if settings.dictionary else _CURE
        if (timed or any(own.corrections for own in given)) and not settings.expects_transcripts:
            log.note(f"{len(given)} transcripts are not used, since {cause} {cure}")
        else:
            cause = f"this and the other transcripts cannot be used, since {cause}"
            log.problem(DsnError(f"{cause} {cure}", given[0].path, given[0].line))
        kept = map(without_transcript, corpus.utterances)
        return corpus.holding(u for u in kept if u.segments).logged(log)

    @cache
    def respelled(word: Word) -> Word:
        own = (tuple(filter(None, map(spellings.get, phones))) for phones in word.pronunciations)
        return word._replace(pronunciations=tuple(dict.fromkeys(filter(None, own))))

    utterances = [
        _spread(u, tuple(map(respelled, words[u.transcript]))) if u.transcript else u
        for u in corpus.utterances
    ]
    log.note(
        f"{sum(bool(u.transcript and u.segments) for u in utterances)} utterances have transcripts "
        "and no times. Their times come from aligning, and are model-labelled."
    )
    if unknown := unknown_words(counts.elements()):
        log.note(f"{unknown_words_note(unknown)} Their time is left out.")
    return corpus.holding(utterances).logged(log)


def without_transcript(utterance: Utterance) -> Utterance:
    """With only the labels that the user gave it, which may be none."""
    if not utterance.transcript:
        return utterance
    return replace(utterance, segments=utterance.transcript.corrections, transcript=None)


def _spellings(
    words: Iterable[Word], labels: Collection[str], mapping: Mapping[str, str]
) -> dict[str, str]:
    """Each phone's label. An English one takes the spelling that it has first among `labels`.

    With no such label, a dictionary's ARPAbet loses its stress. A string of phones stays as it is.
    """
    known = [word for word in words if not is_unknown(word)]
    phones = {phone for word in known for own in word.pronunciations for phone in own}
    english = english_phones(phones) if is_arpabet(phones) or set(labels) == CMU else {}
    by_cmu = {phone: label for label, phone in reversed(english_phones(labels).items())}
    are_words = any(word.label for word in known)
    silence = silence_of(labels) or silence_of(phones)
    spellings = {}
    for phone in phones:
        label = phone
        if is_silence(phone) and phone not in labels:
            label = silence or phone
        elif phone in english and phone not in labels and phone not in mapping:
            label = by_cmu.get(english[phone], english[phone] if are_words else phone)
        spellings[phone] = label if label in labels else mapping.get(label, label)
    return spellings


def _are_like_phones(words: Counter[Word]) -> bool:
    """CMUdict would read them as the names of letters."""
    short = sum(count for word, count in words.items() if len(word.label) <= 2)
    return words.total() >= 10 and short > 0.8 * words.total() and len(words) > 3


def _unusable(words: Counter[Word], spellings: Mapping[str, str], labels: Collection[str]) -> str:
    """The cause, if there is one."""
    unknown = unknown_words(words.elements())
    letters = sum(len(word.label) * count for word, count in words.items())
    if sum(len(word) * count for word, count in unknown.items()) > _MOST_UNKNOWN * letters:
        examples = ", ".join(repr(word[:30]) for word, _ in unknown.most_common(3))
        return f"the dictionary lacks many of their words, such as {examples}."
    phones: Counter[str] = Counter()
    for word, count in words.items():
        for phone in () if is_unknown(word) else word.pronunciations[0]:
            phones[spellings[phone]] += count
    others = Counter({p: n for p, n in phones.items() if p and p not in labels})
    # A few timed labels may lack many phones, and yet all be among the transcripts'.
    said = [label for label in labels if not is_silence(label)]
    is_part = sum(label in phones for label in said) >= _LEAST_AGREEMENT * len(said)
    if others.total() > (1 - _LEAST_AGREEMENT) * phones.total() and not is_part:
        examples = ", ".join(repr(phone[:30]) for phone, _ in others.most_common(3))
        return f"their phones, such as {examples}, are not the labels in use."
    return ""


def _spread(utterance: Utterance, words: tuple[Word, ...]) -> Utterance:
    phones = [
        phone
        for word in words
        for phone in ([""] * rough_length(word) if is_unknown(word) else word.pronunciations[0])
    ]
    each = (utterance.end - utterance.start) / max(len(phones), 1)
    segments = tuple(
        Segment(utterance.start + each * number, utterance.start + each * (number + 1), phone)
        for number, phone in enumerate(phones)
        if phone
    )
    transcript = utterance.transcript and replace(utterance.transcript, words=words)
    return replace(utterance, segments=segments, transcript=transcript)
