"""What the clip benchmarks put beside our models: an SVC on MFCCs, and a probe on an encoder."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor

from dsn_speech.core.features import computed
from dsn_speech.corpora.clips import class_of
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.mel import plain_log_mel
from dsn_speech.tasks.clips.speech_finder import find_speech
from dsn_speech.tasks.clips.training import ClipTraining

PARTS = 8
PROBE_CS = (0.001, 0.01, 0.1, 1.0)

# From the frames that hold a clip's speech to one vector.
Pooling = Callable[[np.ndarray], np.ndarray]


def in_parts(speech: np.ndarray) -> np.ndarray:
    """The frames' deviation, and their means over eight parts."""
    speech = speech.repeat(PARTS, axis=0) if len(speech) < PARTS else speech
    return np.concatenate(
        [speech.std(axis=0), *(part.mean(axis=0) for part in np.array_split(speech, PARTS))]
    )


def mean_and_maximum(speech: np.ndarray) -> np.ndarray:
    return np.concatenate([speech.mean(axis=0), speech.max(axis=0)])


def speech_of(rows: Tensor, spans: Sequence[tuple[float, float]], hop: float) -> np.ndarray:
    speech = rows[int(spans[0][0] / hop) : round(spans[-1][1] / hop)] if spans else rows
    return speech.float().numpy()


def pooled_audio(
    task: ClipTraining, clips: Sequence[np.ndarray], pooling: Pooling
) -> list[np.ndarray]:
    front_end = task.dataset.front_end
    levels = plain_log_mel(front_end.settings)
    rate = front_end.settings.sample_rate
    features = computed(front_end.analyse(Waveform(samples, rate)).features for samples in clips)
    return [
        pooling(speech_of(rows, find_speech(levels([samples]).numpy(), levels.hop), levels.hop))
        for samples, rows in zip(clips, features, strict=True)
    ]


def examples(
    task: ClipTraining, split: str, pooling: Pooling
) -> tuple[list[np.ndarray], list[str]]:
    """The same features, perturbed copies and background clips that the networks get."""
    features = task.dataset.sets[split]
    vectors = [
        pooling(speech_of(rows, [(s.start, s.end) for s in spoken], features.hop))
        for rows, spoken in zip(features.by_example(), task.speech_in(features), strict=True)
    ]
    return vectors, [class_of(example.utterance) for example in features.examples]


def fit_svc(task: ClipTraining) -> Pipeline:
    svc = make_pipeline(StandardScaler(), SVC(C=10, cache_size=1000))
    return svc.fit(*examples(task, "train", in_parts))


def fit_probe(task: ClipTraining) -> Pipeline:
    """A logistic regression, with C chosen on dev. If ours is fitted again, so is this."""

    def fitted(c: float, vectors: list[np.ndarray], labels: list[str]) -> Pipeline:
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=1000))
        return probe.fit(vectors, labels)

    vectors, labels = examples(task, "train", mean_and_maximum)
    dev = examples(task, "dev", mean_and_maximum)
    best = max(PROBE_CS, key=lambda c: (fitted(c, vectors, labels).score(*dev), c))
    for split in ("dev", "test") if task.dataset.corpus.for_refit else ():
        more_vectors, more_labels = examples(task, split, mean_and_maximum)
        vectors += more_vectors
        labels += more_labels
    return fitted(best, vectors, labels)
