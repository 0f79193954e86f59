"""A recording's aligned transcripts as one prediction, with notes on where they depart from it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from dsn_speech.core.errors import DsnError, listed
from dsn_speech.core.records import AlignedUtterance, Prediction, Utterance
from dsn_speech.corpora.spans import Spans
from dsn_speech.corpora.words.lexicon import are_mostly_unknown, unknown_words
from dsn_speech.corpora.words.tokens import is_remark
from dsn_speech.formats import audio
from dsn_speech.tasks.phones.aligning.aligner import Alignment
from dsn_speech.tasks.phones.aligning.transcripts import Aligned

_MOST_PLACES_NAMED = 5
_SHORTEST_ASIDE_NAMED = 0.5
_LONGEST_QUOTE = 40


def has_several_speakers(utterances: Sequence[Utterance]) -> bool:
    """Whether any one recording has."""
    voices = {(u.source.path, u.speaker) for u in utterances}
    return len(voices) > len({path for path, _ in voices})


def file_prediction(
    aligned: Sequence[Aligned], *, by_name: bool, threshold: float | None = None
) -> Prediction:
    """With `by_name`, each utterance names its speaker."""
    source = aligned[0].utterance.source
    whole = Prediction(str(source.path), audio.probe(source).duration)
    return with_transcripts(whole, aligned, by_name=by_name, threshold=threshold)


def with_transcripts(
    whole: Prediction, aligned: Sequence[Aligned], *, by_name: bool, threshold: float | None
) -> Prediction:
    """An utterance whose transcript does not fit is left empty. If none fits, that is an error."""
    if not any(own.alignment.belongs(threshold) for own in aligned):
        raise _misfit(aligned[0], whole.file)
    utterances = []
    misfits = []
    for u, alignment, _ in aligned:
        if not alignment.belongs(threshold):
            alignment = replace(alignment, segments=(), owners=())
            start = u.source.start + u.start
            misfits.append(f"{_quoted(u.text)} at {start:.1f} s (fit {alignment.fit:.2f})")
        speaker = (u.speaker or "unknown") if by_name else ""
        utterances.append(alignment.as_utterance(speaker, u.text, u.source.start))
    timed = [u for u in utterances if u.segments]
    places = {
        "these transcripts do not fit their audio, and have no times": misfits,
        "these words were not heard, and have no times": [p for u in timed for p in _skipped(u)],
        "sound that the transcript lacks is left unlabelled": [
            p for u in timed for p in _asides(u)
        ],
    }
    notes = [*dict.fromkeys(note for own in aligned for note in own.notes)]
    notes += [
        f"{what}: {listed(where, _MOST_PLACES_NAMED)}" for what, where in places.items() if where
    ]
    segments = sorted((s for u in timed for s in u.segments), key=lambda s: s.start)
    return replace(
        whole, segments=tuple(segments), notes=tuple(notes), utterances=tuple(utterances)
    )


def _misfit(own: Aligned, name: str) -> DsnError:
    transcript = own.utterance.transcript
    which = "its transcript"
    if transcript and transcript.path:
        which += f" in {transcript.path}" + (f":{transcript.line}" if transcript.line else "")
    return DsnError(f"{which} {_cause(own.alignment)}", name or None)


def _cause(alignment: Alignment) -> str:
    words = alignment.stretch.words
    unknown = listed([word[:_LONGEST_QUOTE] for word in unknown_words(words)], 3)
    if not words:
        return "has no words. Write what is said."
    if are_mostly_unknown(words):
        return (
            f"is mostly of words that the dictionary lacks ({unknown}). Give a `model` and a "
            "`dictionary` of its language. Only a dictionary in ARPAbet adds to CMUdict."
        )
    more = f", and add its unknown words ({unknown}) with `dictionary`" if unknown else ""
    return (
        f"does not fit the audio (fit {alignment.fit:.2f}), so it is not aligned. Check that they "
        f"belong together{more}. `threshold=0` aligns it anyway, if the words can be placed."
    )


def _skipped(utterance: AlignedUtterance) -> Iterator[str]:
    spoken = (word for word in utterance.words if not is_remark(word.label))
    for is_heard, (*words,) in groupby(spoken, lambda word: word.duration > 0):
        if not is_heard:
            yield f"{_quoted(' '.join(word.label for word in words))} at {words[0].start:.1f} s"


def _asides(utterance: AlignedUtterance) -> Iterator[str]:
    labelled = Spans.of(utterance.segments)
    for start, end in labelled.gaps(utterance.start, utterance.end):
        if end - start >= _SHORTEST_ASIDE_NAMED:
            yield f"{start:.1f} to {end:.1f} s"


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")
