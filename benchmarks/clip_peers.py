"""The SVC that the clip benchmarks put beside our models."""

from collections.abc import Sequence

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dsn_speech.tasks.clips import ClipTask
from dsn_speech.tasks.speech_finder import find_speech, level_meter

PARTS = 8


def pooled(rows: np.ndarray, spans: Sequence[tuple[float, float]], hop: float) -> np.ndarray:
    """The deviation of the frames that hold speech, and their means over eight parts."""
    speech = rows[int(spans[0][0] / hop) : round(spans[-1][1] / hop)] if spans else rows
    speech = speech.repeat(PARTS, axis=0) if len(speech) < PARTS else speech
    return np.concatenate(
        [speech.std(axis=0), *(part.mean(axis=0) for part in np.array_split(speech, PARTS))]
    )


def pooled_audio(task: ClipTask, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    front_end, hop = task.speech.front_end, task.speech.front_end.settings.hop
    meter = level_meter(front_end.settings)
    return [
        pooled(front_end([x]).numpy(), find_speech(meter([x]).numpy(), hop), hop) for x in clips
    ]


def examples(task: ClipTask, split: str) -> tuple[Sequence[np.ndarray], Sequence[str]]:
    """The same features, perturbed copies and background clips that the networks get."""
    featured = task.speech.sets[split]
    clips = featured.frames.features.rows.split(featured.frames.lengths)
    vectors = [
        pooled(rows.numpy(), [(s.start, s.end) for s in spoken], featured.hop)
        for rows, spoken in zip(clips, task.speech_in(featured), strict=True)
    ]
    return vectors, [take.utterance.segments[0].label for take in featured.takes]


def fit_svc(task: ClipTask) -> Pipeline:
    return make_pipeline(StandardScaler(), SVC(C=10, cache_size=1000)).fit(*examples(task, "train"))
