"""A first alignment with no model: spread the phones evenly, fit Gaussians, re-align, repeat."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dsn_speech.core.progress import Progress
from dsn_speech.core.records import UNLABELLED
from dsn_speech.decoding.forced import NoRoomError, TimedPhone, align_words
from dsn_speech.decoding.graph import Pronunciations
from dsn_speech.tasks.targets import equal_states

STATES = 3

_ROUNDS = 16
# Neighbouring frames are much alike, so each is far less evidence than its likelihood says.
_FRAME_WEIGHT = 0.3
# A pause is so many frames in this lowest part of a recording's range of loudness.
_SHORTEST_PAUSE_FRAMES = 15
_QUIET = 0.3


class Example(NamedTuple):
    """MFCCs as (frames, values), and each frame's state. With `words`, those are not known yet."""

    features: np.ndarray
    targets: np.ndarray
    words: Sequence[Pronunciations]

    def take_times(self, timed: Iterable[TimedPhone], phones: int) -> None:
        """A filler's frames get no target."""
        self.targets[:] = UNLABELLED
        for start, stop, phone, *_ in timed:
            if phone < phones:
                self.targets[start:stop] = phone * STATES + equal_states(stop - start, STATES)


class _Gaussians(NamedTuple):
    """One for each state. They share a covariance, so their log likelihoods differ linearly."""

    weights: np.ndarray
    biases: np.ndarray

    def scores(self, example: Example) -> np.ndarray:
        return _FRAME_WEIGHT * (example.features @ self.weights + self.biases)


def improve(examples: Sequence[Example], phones: int, pause: int, progress: Progress) -> np.ndarray:
    """Re-aligns the examples that have words, in place. The others help to learn the phones.

    Returns each one's agreement: the share of its speech in which its phone is the likeliest.
    """
    features = np.concatenate([example.features for example in examples])
    untimed = [example for example in examples if example.words]
    progress.begin("a first alignment", _ROUNDS)
    for _ in range(_ROUNDS):
        targets = np.concatenate([example.targets for example in examples])
        gaussians = _gaussians(features, targets, phones * STATES)
        for example in untimed:
            timed = []
            with suppress(NoRoomError):
                timed = align_words(gaussians.scores(example), example.words, STATES, pause)
            example.take_times(timed, phones)
        progress.step()
    return np.array([_agreement(example, gaussians, pause) for example in examples])


def spread_evenly(example: Example, phones: int, pause: int) -> None:
    """Quiet stretches are pauses, and the phones' states share the other frames equally."""
    from scipy.ndimage import binary_opening

    loudness = example.features[:, 0]
    low, high = np.percentile(loudness, [2, 90])
    is_quiet = loudness < low + _QUIET * (high - low)
    is_pause = binary_opening(is_quiet, np.ones(_SHORTEST_PAUSE_FRAMES), border_value=1)
    said = [phone for word in example.words for phone in word[0] if phone != pause] or [pause]
    states = np.add.outer(STATES * np.array(said), np.arange(STATES)).ravel()
    targets = pause * STATES + np.arange(len(loudness)) % STATES
    targets[~is_pause] = states[equal_states(int((~is_pause).sum()), len(states))]
    example.targets[:] = np.where(targets < phones * STATES, targets, UNLABELLED)


def _agreement(example: Example, gaussians: _Gaussians, pause: int) -> float:
    aligned = example.targets // STATES
    likeliest = gaussians.scores(example).argmax(axis=1) // STATES
    is_speech = (aligned >= 0) & ((aligned != pause) | (likeliest != pause))
    return float((aligned == likeliest)[is_speech].sum() / max(is_speech.sum(), 1))


def _gaussians(features: np.ndarray, targets: np.ndarray, count: int) -> _Gaussians:
    everything = features.mean(axis=0)
    features, targets = features[targets >= 0], targets[targets >= 0]
    sums = np.stack([np.bincount(targets, values, count) for values in features.T], axis=1)
    means = (sums + everything) / (np.bincount(targets, minlength=count)[:, None] + 1)
    residuals = features - means.astype(np.float32)[targets]
    covariance = residuals.T @ residuals / max(len(residuals), 1) + 1e-4 * np.eye(len(everything))
    weights = np.linalg.solve(covariance, means.T)
    biases = -(means.T * weights).sum(axis=0) / 2
    return _Gaussians(weights.astype(np.float32), biases.astype(np.float32))
