"""A first alignment with no model: spread the phones evenly, fit Gaussians, re-align, repeat."""

from collections.abc import Sequence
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


class Untimed(NamedTuple):
    """MFCCs as (frames, values), and the words said in them."""

    features: np.ndarray
    words: Sequence[Pronunciations]


def flat_start(
    untimed: Sequence[Untimed],
    timed: Sequence[tuple[np.ndarray, np.ndarray]],
    phones: int,
    pause: int,
    progress: Progress,
) -> list[list[TimedPhone]]:
    """The phones of each of `untimed`. There are none where it has too few frames.

    Args:
        timed: Other MFCCs, each with its frames' states, from which to learn too.
    """
    known = [states for _, states in timed]
    features = np.concatenate([own[0] for own in (*timed, *untimed)])
    targets = [_spread(own, phones, pause) for own in untimed]
    found: list[list[TimedPhone]] = [[] for _ in untimed]
    progress.begin("a first alignment", _ROUNDS)
    for _ in range(_ROUNDS):
        weights, biases = _gaussians(features, np.concatenate(known + targets), phones * STATES)
        for number, own in enumerate(untimed):
            scores = _FRAME_WEIGHT * (own.features @ weights + biases)
            with suppress(NoRoomError):
                found[number] = align_words(scores, own.words, STATES, pause)
            targets[number] = _targets(found[number], len(scores), phones)
        progress.step()
    return found


def _spread(utterance: Untimed, phones: int, pause: int) -> np.ndarray:
    """Quiet stretches are pauses, and the phones' states share the other frames equally."""
    from scipy.ndimage import binary_opening

    loudness = utterance.features[:, 0]
    low, high = np.percentile(loudness, [2, 90])
    is_quiet = loudness < low + _QUIET * (high - low)
    is_pause = binary_opening(is_quiet, np.ones(_SHORTEST_PAUSE_FRAMES), border_value=1)
    said = [phone for word in utterance.words for phone in word[0] if phone != pause] or [pause]
    states = np.add.outer(STATES * np.array(said), np.arange(STATES)).ravel()
    targets = pause * STATES + np.arange(len(loudness)) % STATES
    count = int((~is_pause).sum())
    targets[~is_pause] = states[equal_states(count, len(states))]
    return np.where(targets < phones * STATES, targets, UNLABELLED)


def _targets(timed: Sequence[TimedPhone], frames: int, phones: int) -> np.ndarray:
    targets = np.full(frames, UNLABELLED)
    for start, stop, phone, *_ in timed:
        if phone < phones:
            targets[start:stop] = phone * STATES + equal_states(stop - start, STATES)
    return targets


def _gaussians(
    features: np.ndarray, targets: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """One for each state. They share a covariance, so their log likelihoods differ linearly."""
    everything = features.mean(axis=0)
    features, targets = features[targets >= 0], targets[targets >= 0]
    sums = np.stack([np.bincount(targets, values, count) for values in features.T], axis=1)
    means = (sums + everything) / (np.bincount(targets, minlength=count)[:, None] + 1)
    residuals = features - means.astype(np.float32)[targets]
    covariance = residuals.T @ residuals / max(len(residuals), 1) + 1e-4 * np.eye(len(everything))
    weights = np.linalg.solve(covariance, means.T)
    return weights.astype(np.float32), (-(means.T * weights).sum(axis=0) / 2).astype(np.float32)
