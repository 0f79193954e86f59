"""Timing a corpus's transcripts before there is a model of it: English, or any other language."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from dsn_speech.core.phone_sets import CMU, english_phones, is_sampa, silence_of
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import HELD_OUT, Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.words.lexicon import is_unknown
from dsn_speech.decoding.fit import poor_among
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.first_model import first_model
from dsn_speech.tasks.phones.aligning.timing import aligned_files, timed_corpus
from dsn_speech.tasks.phones.aligning.transcripts import Aligned

_FEWEST_ENGLISH_PHONES = 30


def time_transcripts(
    corpus: Corpus, english: Model[PhoneDecoder], runtime: Runtime, progress: Progress
) -> tuple[Corpus, list[list[Aligned]]]:
    """The corpus with times for all its labels, and each transcribed file's alignments.

    The first rank aligns, so that all have the same labels and choose the same splits.
    """
    files: list[list[Aligned]] = []
    timed = corpus
    if runtime.rank == 0:
        timed, files = _timed(corpus, english, Runtime(runtime.device), progress)
    if runtime.ranks > 1:
        rows = [(u.id, [(s.start, s.end, s.label) for s in u.segments]) for u in timed.utterances]
        by_id = {u.id: u for u in corpus.utterances}
        timed = timed.holding(
            replace(by_id[name], segments=tuple(Segment(*values) for values in own))
            for name, own in runtime.from_first(rows)
        )
    return timed, files


def _timed(
    corpus: Corpus, english: Model[PhoneDecoder], runtime: Runtime, progress: Progress
) -> tuple[Corpus, list[list[Aligned]]]:
    untimed = [u for u in corpus.utterances if u.transcript]
    words = {word for u in untimed for word in u.words}
    said = (phones for word in words if not is_unknown(word) for phones in word.pronunciations)
    labels = set(corpus.label_counts()).union(*said)
    silence = silence_of(labels) or "sil"
    if _are_english(labels):
        progress.say("aligning the transcripts with the English model")
        model = english
    else:
        progress.say("aligning the transcripts from a flat start, then with a small first model")
        model = first_model(corpus, tuple(sorted(labels | {silence})), english, runtime, progress)
    files = aligned_files(model, untimed, runtime, progress)
    poor_fit = poor_among([own.alignment.fit for file in files for own in file])
    files = [
        [own._replace(alignment=replace(own.alignment, poor_fit=poor_fit)) for own in file]
        for file in files
    ]
    return timed_corpus(corpus, chain.from_iterable(files), silence, HELD_OUT), files


def _are_english(labels: Collection[str]) -> bool:
    """Another language's letters may all pass for CMU's phones, but not for so many of them."""
    phones = set(english_phones(labels).values())
    return phones <= CMU and len(phones) >= _FEWEST_ENGLISH_PHONES and not is_sampa(labels)
