"""The SVC that the clip benchmarks put beside our models."""

from collections.abc import Sequence

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dsn_speech.corpora.clips import class_of
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.mel import plain_log_mel
from dsn_speech.tasks.clips.speech_finder import find_speech
from dsn_speech.tasks.clips.training import ClipTraining

PARTS = 8


def pooled(rows: np.ndarray, spans: Sequence[tuple[float, float]], hop: float) -> np.ndarray:
    """The deviation of the frames that hold speech, and their means over eight parts."""
    speech = rows[int(spans[0][0] / hop) : round(spans[-1][1] / hop)] if spans else rows
    speech = speech.repeat(PARTS, axis=0) if len(speech) < PARTS else speech
    return np.concatenate(
        [speech.std(axis=0), *(part.mean(axis=0) for part in np.array_split(speech, PARTS))]
    )


def pooled_audio(task: ClipTraining, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    front_end = task.dataset.front_end
    levels = plain_log_mel(front_end.settings)
    vectors = []
    for samples in clips:
        features = front_end.analyse(Waveform(samples, front_end.settings.sample_rate)).features
        speech = find_speech(levels([samples]).numpy(), front_end.hop)
        vectors.append(pooled(features.numpy(), speech, front_end.hop))
    return vectors


def examples(task: ClipTraining, split: str) -> tuple[Sequence[np.ndarray], Sequence[str]]:
    """The same features, perturbed copies and background clips that the networks get."""
    features = task.dataset.sets[split]
    vectors = [
        pooled(rows.numpy(), [(s.start, s.end) for s in spoken], features.hop)
        for rows, spoken in zip(features.by_example(), task.speech_in(features), strict=True)
    ]
    return vectors, [class_of(example.utterance) for example in features.examples]


def fit_svc(task: ClipTraining) -> Pipeline:
    return make_pipeline(StandardScaler(), SVC(C=10, cache_size=1000)).fit(*examples(task, "train"))
