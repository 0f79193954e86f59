"""Timing the phones of a recording, where they are known."""

from collections.abc import Sequence

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import silence_of
from dsn_speech.core.records import LONGEST_PAUSE, UNLABELLED, Prediction, Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.decoding.forced import TimedPhone, align_phones, labelled_stretches, with_filler
from dsn_speech.decoding.phones import PhoneDecoder, path_posteriors, segment_evidence
from dsn_speech.formats.text import clean_label
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.model import Model
from dsn_speech.networks.inference import frame_scores
from dsn_speech.tasks.events import Event, timed_prediction
from dsn_speech.tasks.phones.english import numbers_of_spellings

# The mean posterior along an alignment, under which it is more likely wrong than right.
_POOR_FIT = 0.35


def align_recording(
    model: Model[PhoneDecoder],
    recording: Recording,
    phones: Sequence[str] | Sequence[Segment],
    runtime: Runtime,
    *,
    pauses: bool,
) -> Prediction:
    """A phone that the model lacks is timed by a filler, whose number is past the last label's."""
    filler = len(model.labels)
    numbers, unknown = _numbered(phones, model.labels)
    (scores,) = frame_scores(model.network, [recording.features], runtime, reduce=np.asarray)
    likelihoods = model.decoder.likelihoods(scores)
    if unknown:
        likelihoods = with_filler(likelihoods, model.states)
    try:
        timed = _timed(model, likelihoods, phones, numbers, pauses=pauses)
    except DsnError as error:
        raise DsnError(error.message, recording.name or None) from None

    path = np.full(len(scores), UNLABELLED)
    for start, stop, phone in timed:
        if phone != filler:
            path[start:stop] = phone * model.states
    posteriors = path_posteriors(scores, path, model.states)
    evidence = segment_evidence(posteriors, [(start, stop) for start, stop, _ in timed])
    probabilities = model.decoder.probabilities(evidence).tolist()
    filler_labels = iter(unknown)
    events = []
    for (start, stop, phone), probability in zip(timed, probabilities, strict=True):
        if phone == filler:
            events.append(Event(start, stop, next(filler_labels), 0.0))
        else:
            events.append(Event(start, stop, model.labels[phone], probability))

    notes = []
    if unknown:
        names = " ".join(sorted(set(unknown)))
        notes.append(f"the model lacks {names}, timed only by the phones around")
    if posteriors[path != UNLABELLED].mean() < _POOR_FIT:
        notes.append("these phones fit the audio badly; check that they cover all of it")
    return timed_prediction(recording, events, model.front_end.hop, notes)


def _numbered(
    phones: Sequence[str] | Sequence[Segment], labels: Sequence[str]
) -> tuple[list[int], list[str]]:
    """Each phone's number, and the labels that got the filler's.

    A typed phone that the model lacks is a slip. In a label file, it spoils only itself.
    """
    if not phones:
        raise DsnError("there are no phones to align. Give them with spaces between.")
    given = [clean_label(p.label if isinstance(p, Segment) else p) for p in phones]
    known = numbers_of_spellings(set(given), labels)
    unknown = [label for label in given if label not in known]
    if unknown and (isinstance(phones[0], str) or 2 * len(unknown) > len(given)):
        raise DsnError(
            f"{unknown[0][:40]!r} is not one of the model's phones: {' '.join(labels)}. Use those."
        )
    return [known.get(label, len(labels)) for label in given], unknown


def _timed(
    model: Model[PhoneDecoder],
    likelihoods: np.ndarray,
    phones: Sequence[str] | Sequence[Segment],
    numbers: Sequence[int],
    *,
    pauses: bool,
) -> list[TimedPhone]:
    """Where segments have a gap too long for a pause, that time is left out."""
    hop = model.front_end.hop
    count = len(likelihoods)
    silence = silence_of(model.labels) if pauses else None
    pause = model.labels.index(silence) if silence else None
    spans = [
        (round(p.start / hop), round(p.end / hop)) if isinstance(p, Segment) else (0, count)
        for p in phones
    ]
    timed = []
    for own, frames in labelled_stretches(spans, count, round(LONGEST_PAUSE / hop)):
        for start, stop, phone in align_phones(
            likelihoods[frames], numbers[own], model.states, pause
        ):
            timed.append(TimedPhone(frames.start + start, frames.start + stop, phone))
    return timed
