"""The phone decoder: state priors, a bigram, weights tuned on dev, and calibrated probabilities."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dsn_speech.decoding.logistic import logit, sigmoid
from dsn_speech.decoding.viterbi import StatePath, viterbi

# Before calibration, a segment's probability is its phone's mean posterior.
UNCALIBRATED = np.array([0.0, 1.0, 0.0, 0.0])
# (prior weight, bigram weight, phone bonus). The last two pull against each other, so the
# search also moves them together.
_MOVES = np.array([[0.25, 0, 0], [0, 0.5, 1.25], [0, 0, 1], [0, 0.5, 0]])
_MOST_ROUNDS = 12
_ALIGNING_PRIOR_WEIGHT = 0.5


@dataclass(frozen=True)
class PhoneDecoder:
    """A frame scores log posterior - prior_weight x log prior. A phone scores
    bigram_weight x log p(phone | the one before) + phone_bonus.

    In alignment, each frame of silence gains `pause_bonus`. That corrects a model whose labels let
    words run on into pauses. `refiner` has the arrays of its own boundary refiner, if it has one.
    """

    log_priors: np.ndarray
    log_bigram: np.ndarray
    calibration: np.ndarray
    prior_weight: float = 0.25
    bigram_weight: float = 2.0
    phone_bonus: float = 4.0
    pause_bonus: float = 0.0
    refiner: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def count(
        cls, state_counts: np.ndarray, sequences: Iterable[Sequence[int]], phones: int
    ) -> "PhoneDecoder":
        """Priors and a Witten-Bell bigram, from training's counts and unbroken phone sequences."""
        pairs = np.zeros((phones, phones))
        for sequence in sequences:
            np.add.at(pairs, (list(sequence[:-1]), list(sequence[1:])), 1)
        unigram = (pairs.sum(axis=0) + 1) / (pairs.sum() + phones)
        kinds = np.maximum((pairs > 0).sum(axis=1, keepdims=True), 1)
        bigram = (pairs + kinds * unigram) / (pairs.sum(axis=1, keepdims=True) + kinds)
        # The floor keeps a state that training hardly saw from getting a huge likelihood.
        counts = np.maximum(state_counts, 1 + 0.01 * state_counts.mean())
        return cls(
            np.log(counts / counts.sum()).astype(np.float32),
            np.log(bigram).astype(np.float32),
            UNCALIBRATED,
        )

    @property
    def states(self) -> int:
        return len(self.log_priors) // len(self.log_bigram)

    @property
    def aligning(self) -> "PhoneDecoder":
        """With no bigram to make up for them, the priors need a weight of their own."""
        return replace(self, prior_weight=_ALIGNING_PRIOR_WEIGHT)

    def likelihoods(self, log_posteriors: np.ndarray) -> np.ndarray:
        return log_posteriors - np.float32(self.prior_weight) * self.log_priors

    def decode(self, log_posteriors: Sequence[np.ndarray]) -> list[StatePath]:
        transitions = self.bigram_weight * self.log_bigram + self.phone_bonus
        return viterbi([self.likelihoods(scores) for scores in log_posteriors], transitions)

    def tuned(self, errors: Callable[["PhoneDecoder"], int], chance: int = 0) -> "PhoneDecoder":
        """Climb to the weights with the fewest `errors`, which must be counted on dev.

        A step is taken only if it saves more of them than `chance` could.
        """
        tried: dict[tuple[float, ...], int] = {}

        def at(point: Sequence[float]) -> "PhoneDecoder":
            return replace(
                self, prior_weight=point[0], bigram_weight=point[1], phone_bonus=point[2]
            )

        def cost(point: np.ndarray) -> float:
            key = tuple(point.tolist())
            if key[1] < 0:
                return np.inf
            if key not in tried:
                tried[key] = errors(at(key))
            return tried[key]

        best = np.array([self.prior_weight, self.bigram_weight, self.phone_bonus])
        for _ in range(_MOST_ROUNDS):
            start = best
            for move in (*_MOVES, *-_MOVES):
                while cost(best + move) < cost(best) - chance:
                    best = best + move
            if best is start:
                break
        return at(best.tolist())

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        return sigmoid(evidence @ self.calibration)


def path_posteriors(log_posteriors: np.ndarray, path: np.ndarray, states: int) -> np.ndarray:
    """At each frame, the posterior of the phone that `path` is in."""
    by_phone = log_posteriors.reshape(len(path), -1, states)
    return np.exp(by_phone[np.arange(len(path)), path // states]).sum(axis=1)


def segment_evidence(posteriors: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
    """(segments, 4): a constant, the log-odds over the span and at its middle, and log length."""
    start, stop = np.array(spans, int).reshape(-1, 2).T
    total = np.concatenate([[0], np.cumsum(posteriors, dtype=float)])
    mean = (total[stop] - total[start]) / (stop - start)
    middle = posteriors[(start + stop) // 2]
    return np.stack([np.ones(len(start)), logit(mean), logit(middle), np.log(stop - start)], axis=1)
