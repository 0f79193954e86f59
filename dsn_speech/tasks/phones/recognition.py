"""Finding the phones of recordings of any length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsn_speech.core.records import Prediction
from dsn_speech.core.runtime import Runtime
from dsn_speech.decoding.phones import PhoneDecoder, path_posteriors, segment_evidence
from dsn_speech.decoding.viterbi import StatePath
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.model import Model
from dsn_speech.networks.inference import scored_windows
from dsn_speech.tasks.events import Event, timed_prediction

# Each window is decoded with so many frames more at both ends, so that its own are settled.
_MARGIN_FRAMES = 120


class _Decoded(NamedTuple):
    """For each frame: its phone, whether that phone begins there, and the phone's posterior."""

    phones: np.ndarray
    begins: np.ndarray
    posteriors: np.ndarray


def recognise_phones(
    model: Model[PhoneDecoder], recordings: Sequence[Recording], runtime: Runtime
) -> list[Prediction]:
    features = [recording.features for recording in recordings]
    parts: list[list[_Decoded]] = [[] for _ in recordings]
    for windows in scored_windows(model.network, features, runtime, _MARGIN_FRAMES):
        paths = model.decoder.decode([window.scores for window in windows])
        for window, path in zip(windows, paths, strict=True):
            states = path.states[window.keep]
            posteriors = path_posteriors(window.scores[window.keep], states, model.states)
            decoded = _Decoded(states // model.states, path.begins[window.keep], posteriors)
            parts[window.recording].append(decoded)
    return [
        timed_prediction(recording, _events(own, model), model.front_end.hop)
        for recording, own in zip(recordings, parts, strict=True)
    ]


def _events(windows: Sequence[_Decoded], model: Model[PhoneDecoder]) -> list[Event]:
    phones, begins, posteriors = map(np.concatenate, zip(*windows, strict=True))
    # Two windows can disagree where they meet.
    spans = StatePath(phones, begins | (np.diff(phones, prepend=-1) != 0)).spans()
    probabilities = model.decoder.probabilities(segment_evidence(posteriors, spans)).tolist()
    return [
        Event(start, stop, model.labels[phones[start]], probability)
        for (start, stop), probability in zip(spans, probabilities, strict=True)
    ]
