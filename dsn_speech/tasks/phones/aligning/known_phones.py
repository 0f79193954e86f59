"""Timing the phones of a recording, where they are known."""

from collections.abc import Sequence

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import LONGEST_PAUSE, Prediction, Segment, Source, Word
from dsn_speech.decoding.graph import STRICT
from dsn_speech.formats.audio import Waveform
from dsn_speech.formats.text import clean_label
from dsn_speech.frontends.front_end import Recording
from dsn_speech.tasks.phones.aligning.aligner import Aligner, Job, Stretch

Phones = Sequence[str | Segment]


def phones_as_words(phones: Phones) -> list[Word]:
    if not phones:
        raise DsnError("there are no phones to align. Give them with spaces between.")
    return [Word.of_phone(clean_label(p if isinstance(p, str) else p.label)) for p in phones]


def align_known_phones(
    aligner: Aligner, audio: Source | Waveform, recording: Recording, phones: Phones
) -> Prediction:
    """A typed phone that the model lacks is a slip. In a label file, it spoils only itself."""
    spelling = aligner.spelling
    is_typed = isinstance(phones[0], str)
    spelling.require_known(1 if is_typed else 0.5, "Use those, or give words as `text`.")
    (alignments,) = aligner.align([Job(audio, recording, _stretches(phones, recording.duration))])
    for own in alignments:
        if not own.segments:
            raise DsnError(
                f"{len(own.stretch.words)} phones cannot fit in "
                f"{own.stretch.end - own.stretch.start:.2f} s. "
                "Check that the phones belong to this recording.",
                recording.name or None,
            )
    notes = [*recording.notes, *spelling.notes()]
    if not all(own.belongs() for own in alignments):
        notes.append("these phones fit the audio badly; check that they cover all of it")
    segments = tuple(s for own in alignments for s in own.segments)
    return Prediction(recording.name, recording.duration, segments, notes=tuple(notes))


def _stretches(phones: Phones, duration: float) -> list[Stretch]:
    """Where segments have a gap too long for a pause, that time is left out."""
    runs: list[Stretch] = []
    own: list[Word] = []
    for phone, word in zip(phones, phones_as_words(phones), strict=True):
        start, end = (0.0, duration) if isinstance(phone, str) else (phone.start, phone.end)
        if runs and start - runs[-1].end <= LONGEST_PAUSE:
            start = runs.pop().start
        else:
            own = []
        own.append(word)
        runs.append(Stretch(start, end, own, STRICT))
    if runs[0].start <= LONGEST_PAUSE:
        runs[0] = runs[0]._replace(start=0.0)
    if runs[-1].end >= duration - LONGEST_PAUSE:
        runs[-1] = runs[-1]._replace(end=duration)
    return runs
