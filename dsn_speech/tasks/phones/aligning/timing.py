"""A corpus with its transcripts timed by an aligner, so that it can be trained on and scored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from dsn_speech.core.errors import DsnError, listed
from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import SPOKEN_NOISE, Segment, Source, Utterance
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.spans import Spans
from dsn_speech.corpora.timed import is_long
from dsn_speech.corpora.untimed import without_transcript
from dsn_speech.decoding.graph import LENIENT, STRICT, Costs
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.formats.guesses import in_gaps
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.aligner import Aligner
from dsn_speech.tasks.phones.aligning.spelling import Spelling
from dsn_speech.tasks.phones.aligning.transcripts import Aligned, align_recordings


def aligned_files(
    model: Model[PhoneDecoder],
    utterances: Sequence[Utterance],
    runtime: Runtime,
    progress: Progress,
) -> list[list[Aligned]]:
    """By file, with the phones as the corpus spells them."""

    def costs_of(utterance: Utterance) -> Costs:
        """A sentence keeps all its words, so that a model is scored on the hard ones too."""
        return LENIENT if is_long(utterance) else STRICT

    spelling = Spelling(model.labels, (word for u in utterances for word in u.words), as_given=True)
    found = []
    progress.begin("aligning", len({u.source.path for u in utterances}))
    for result in align_recordings(Aligner(model, spelling, runtime), utterances, costs_of):
        if isinstance(result, DsnError):
            raise result
        found.append(result)
        progress.step()
    return found


def _with_times(own: Aligned, silence: str) -> Utterance:
    """An unknown word's time is unlabelled, and the user's corrections outrank the aligner."""
    aligned = [
        Segment(s.start, s.end, silence if is_silence(s.label) else s.label)
        for s in own.alignment.segments
        if s.label != SPOKEN_NOISE
    ]
    u = own.utterance
    if corrections := without_transcript(u).segments:
        around = in_gaps(aligned, corrections, u.start, u.end)
        aligned = sorted([*corrections, *around], key=lambda s: s.start)
    return replace(u, segments=tuple(aligned))


def timed_corpus(
    corpus: Corpus, aligned: Iterable[Aligned], silence: str, scored: Collection[str]
) -> Corpus:
    """Transcripts that do not fit are left out, except in the `scored` splits."""
    log = Log()
    timed = []
    left_out = []
    kept = []
    for own in aligned:
        u, alignment, _ = own
        fits = alignment.belongs()
        if fits or (u.split in scored and alignment.belongs(0)):
            timed.append(_with_times(own, silence))
            if not fits:
                kept.append(u.id)
            if alignment.skips_words:
                log.count("long transcripts have words that were not heard, and are left out", u.id)
        else:
            left_out.append(u.id)
            timed.append(without_transcript(u))
    for fate, names in {"are left out": left_out, "are scored all the same": kept}.items():
        if names:
            log.note(f"These transcripts do not fit their audio, and {fate}: {listed(names, 20)}.")
    given = [u for u in corpus.utterances if not u.transcript]
    return corpus.holding(given + _without_overlaps(timed, log)).logged(log)


def _without_overlaps(utterances: Sequence[Utterance], log: Log) -> list[Utterance]:
    """Where one speaker's labels meet another's speech in the same channel, they are dropped."""
    speech: dict[Source, dict[str, list[tuple[float, float]]]] = defaultdict(dict)
    for u in utterances:
        spans = speech[u.source].setdefault(u.speaker, [])
        spans += [(s.start, s.end) for s in u.segments if not is_silence(s.label)]
    others = {
        (source, speaker): Spans(span for other in own if other != speaker for span in own[other])
        for source, own in speech.items()
        for speaker in own
    }
    kept = []
    for u in utterances:
        segments = others[u.source, u.speaker].outside(u.segments)
        if len(segments) < len(u.segments):
            log.count("utterances overlap another speaker's, and lose those phones", u.id)
        kept += [replace(u, segments=segments)] if segments else []
    return kept
