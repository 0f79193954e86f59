"""From frame posteriors to one label for a clip, and to keywords in a long recording.

Two classes are background: quiet, and speech that is none of the words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from dsn_speech.core.constraints import Between
from dsn_speech.decoding.logistic import fit_logistic, logit, sigmoid

Count = Annotated[int, Between(0, 1 << 23)]
_Weight = Annotated[float, Between(-1e6, 1e6)]

# A frame model is never right to be surer than this, and one frame must not veto a word.
_FLOOR = 1e-4
FAINTEST_EVENT = 0.1
_THRESHOLD = 0.5


class Found(NamedTuple):
    """Label number `word`, on frames [start, stop)."""

    start: int
    stop: int
    word: int
    probability: float


def is_repeat(event: Found, last: Found) -> bool:
    """Whether it is the `last` event again: that word anywhere in it, or any word mostly in it."""
    return (event.start if event.word == last.word else (event.start + event.stop) / 2) < last.stop


@dataclass(frozen=True)
class ClipDecoder:
    """p(word) = sigmoid(presence . [1, log-odds of speech]) x softmax(sharpness x score + bias).

    A word's score is its mean log posterior over the frames that hold speech. The bias is
    `other_bias` for other speech and 0 for words. `rejects` lists the background classes that
    the corpus did not have: they are answered with no label. Speech must last for
    `presence_frames`.
    """

    quiet: Count
    other: Count
    rejects: tuple[Count, ...]
    word_frames: Count
    clip_frames: Count
    sharpness: Annotated[float, Between(1e-9, 1e9)] = 1.0
    other_bias: _Weight = 0.0
    presence: tuple[_Weight, _Weight] = (0.0, 2.0)
    presence_frames: Annotated[int, Between(1, 1000)] = 15

    @property
    def wait(self) -> int:
        """An event is certain once there are so many frames after it."""
        return self.word_frames // 2 + 1

    def threshold(self, label: int) -> float:
        return _THRESHOLD

    def evidence(self, posteriors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's score, and [1, the log-odds of speech where it is likeliest]."""
        speech = np.delete(posteriors, self.quiet, axis=1).sum(axis=1, dtype=float) + 1e-12
        scores = speech @ np.log(posteriors / speech[:, None] + _FLOOR) / speech.sum()
        scores[self.quiet] = -np.inf
        width = min(self.presence_frames, len(speech))
        return scores, np.array(
            [1, logit(np.convolve(speech, np.ones(width) / width, "valid").max())]
        )

    def probabilities(self, posteriors: np.ndarray) -> np.ndarray:
        scores, presence = self.evidence(posteriors)
        spoken = sigmoid(presence @ self.presence)
        probabilities = spoken * np.exp(self._log_words(scores, self.sharpness, self.other_bias))
        probabilities[self.quiet] = 1 - spoken
        return probabilities

    def _log_words(self, scores: np.ndarray, sharpness: float, bias: float) -> np.ndarray:
        logits = sharpness * scores
        logits[..., self.other] += bias
        return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)

    def fitted(self, clips: Sequence[np.ndarray], labels: np.ndarray) -> "ClipDecoder":
        """Calibrated on dev clips, by maximum likelihood under a weak prior."""
        from scipy.optimize import minimize

        scores, presence = map(np.array, zip(*map(self.evidence, clips), strict=True))
        spoken = labels != self.quiet

        def loss(x: np.ndarray) -> float:
            log_words = self._log_words(scores[spoken], np.exp(x[0]), x[1])
            return x @ x - log_words[np.arange(len(log_words)), labels[spoken]].sum()

        best = minimize(loss, np.zeros(2), method="Nelder-Mead").x
        weights = np.array(self.presence)
        if not spoken.all():
            weights = fit_logistic(presence, spoken.astype(float), weights)
        return replace(
            self,
            sharpness=float(np.exp(best[0])),
            other_bias=float(best[1]),
            presence=(float(weights[0]), float(weights[1])),
        )

    def find(self, posteriors: np.ndarray, threshold: float | None = None) -> list[Found]:
        """Each keyword that is at least so probable, once."""
        words = np.delete(np.arange(posteriors.shape[1]), [self.quiet, self.other])
        count = len(posteriors)
        half = max(self.word_frames // 2, 1)
        strength = np.zeros(count)
        word = np.zeros(count, int)
        for candidate in words:
            mean = np.convolve(posteriors[:, candidate], np.ones(2 * half + 1))[half:-half] / (
                2 * half + 1
            )
            word[mean > strength] = candidate
            strength = np.maximum(mean, strength)
        events = []
        taken = np.zeros(count, bool)
        likely = np.flatnonzero(strength > FAINTEST_EVENT)
        for centre in likely[np.argsort(-strength[likely], kind="stable")]:
            if taken[centre]:
                continue
            first, last = max(centre - half, 0), centre + half + 1
            own = posteriors[:, word[centre]]
            level = own[first:last].max() / 2
            inside = first + np.flatnonzero(own[first:last] >= level)
            start, stop = int(inside[0]), int(inside[-1]) + 1
            while start and own[start - 1] >= level:
                start -= 1
            while stop < count and own[stop] >= level:
                stop += 1
            if taken[start:stop].mean() < 0.5:
                probability = self.probabilities(posteriors[first:last])[word[centre]]
                free = start + np.flatnonzero(~taken[start:stop])
                events.append(
                    Found(int(free[0]), int(free[-1]) + 1, int(word[centre]), float(probability))
                )
                taken[max(start - half // 2, 0) : stop + half // 2] = True
            taken[centre] = True
        lowest = _THRESHOLD if threshold is None else threshold
        return sorted(event for event in events if event.probability >= lowest)
