"""The SVC that the clip benchmarks put beside our models."""

from collections.abc import Sequence

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dsn_speech.settings import FeatureSettings
from dsn_speech.tasks.clips import ClipTask
from dsn_speech.tasks.speech_finder import find_speech

PARTS = 8


def pooled(rows: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """The deviation of the frames that hold speech, and their means over eight parts."""
    spans = find_speech(rows, settings)
    speech = rows[round(spans[0][0] / settings.hop) : round(spans[-1][1] / settings.hop)]
    speech = speech.repeat(PARTS, axis=0) if len(speech) < PARTS else speech
    return np.concatenate(
        [speech.std(axis=0), *(part.mean(axis=0) for part in np.array_split(speech, PARTS))]
    )


def examples(task: ClipTask, split: str) -> tuple[Sequence[np.ndarray], Sequence[str]]:
    """The same features, perturbed copies and background clips that the networks get."""
    featured = task.speech.sets[split]
    clips = featured.frames.features.rows.split(featured.frames.lengths)
    return (
        [pooled(rows.numpy(), task.speech.front_end.settings) for rows in clips],
        [take.utterance.segments[0].label for take in featured.takes],
    )


def fit_svc(task: ClipTask) -> Pipeline:
    return make_pipeline(StandardScaler(), SVC(C=10, cache_size=1000)).fit(*examples(task, "train"))
