"""A clip's class, or the keywords in a long recording."""

import numpy as np

from dsn_speech.core.records import Prediction
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.decoding.keywords import KeywordDecoder
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.model import Model
from dsn_speech.tasks.events import Event, timed_prediction
from dsn_speech.tasks.task import PredictOptions

# Audio this many times longer than the training clips is searched, not given one label.
_FAR_LONGER = 3
# Nothing that has a class is as short as this.
_SLIVER_SECONDS = 0.05

AnyDecoder = ClipDecoder | KeywordDecoder


def recognise_clip(
    model: Model[AnyDecoder], recording: Recording, posteriors: np.ndarray, options: PredictOptions
) -> Prediction:
    """`posteriors` is (frames, labels)."""
    if options.find:
        return _keywords(model, recording, posteriors, options.threshold, notes=[])
    if len(posteriors) > _FAR_LONGER * model.decoder.clip_frames:
        note = "far longer than the training clips, so it was searched for keywords"
        return _keywords(model, recording, posteriors, options.threshold, [note])
    label, ranking = rank_classes(model, posteriors)
    _, probability = ranking[0]
    if recording.duration < _SLIVER_SECONDS:
        label = None
    return Prediction(
        recording.name,
        recording.duration,
        label=label if probability >= (options.threshold or 0) else None,
        probability=probability,
        ranking=ranking,
        notes=recording.notes,
    )


def rank_classes(
    model: Model[AnyDecoder], posteriors: np.ndarray
) -> tuple[str | None, tuple[tuple[str, float], ...]]:
    """The label, or None if the clip is rejected, and the corpus's own classes, best first."""
    rejects = model.decoder.rejects
    probabilities = model.decoder.probabilities(posteriors)
    order = np.argsort(-probabilities, kind="stable").tolist()
    ranking = tuple((model.labels[k], float(probabilities[k])) for k in order if k not in rejects)
    return None if order[0] in rejects else model.labels[order[0]], ranking


def _keywords(
    model: Model[AnyDecoder],
    recording: Recording,
    posteriors: np.ndarray,
    threshold: float | None,
    notes: list[str],
) -> Prediction:
    events = [
        Event(start, stop, model.labels[word], probability)
        for start, stop, word, probability in model.decoder.find(posteriors, threshold)
    ]
    return timed_prediction(recording, events, model.front_end.hop, notes)
