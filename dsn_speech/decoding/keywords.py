"""From detectors' posteriors, which peak where a keyword ends, to a clip's label and to events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dsn_speech.core.constraints import Between
from dsn_speech.decoding.clips import FAINTEST_EVENT, Count, Found, is_repeat
from dsn_speech.decoding.logistic import fit_softmax

_Share = Annotated[float, Between(0, 1)]
_Amount = Annotated[float, Between(0, 1e9)]
_TINY = 1e-30
# How far dev is expected to move the clip weights.
_WEIGHTS_SPREAD = 0.2
_BIAS_SPREAD = 1.0


@dataclass(frozen=True)
class OperatingPoint:
    """With these `thresholds`, one for each label, there are so many `false_alarms` an hour."""

    false_alarms: _Amount
    thresholds: tuple[_Share, ...]


@dataclass(frozen=True)
class KeywordDecoder:
    """`quiet`, `other`, `rejects` and `clip_frames` are as for a `ClipDecoder`.

    Attributes:
        step: The posteriors change only every so many frames.
        lengths: Each label's usual number of frames.
        chosen: The operating point that a search uses.
        curve: Other ones, from strict to lax.
        minutes: Of other sound, in which the false alarms were counted.
        clip_weights: If dev had other words: from a clip's `evidence` and 1, to its logits.
    """

    quiet: Count
    other: Count
    rejects: tuple[Count, ...]
    clip_frames: Count
    step: Annotated[int, Between(1, 6)]
    lengths: tuple[Annotated[int, Between(1, 1000)], ...]
    chosen: OperatingPoint
    curve: tuple[OperatingPoint, ...]
    minutes: _Amount
    clip_weights: tuple[tuple[Annotated[float, Between(-1e6, 1e6)], ...], ...] = ()

    @property
    def wait(self) -> int:
        """An event is certain once there are so many frames after it."""
        return self.step

    @property
    def word_frames(self) -> int:
        return max(self.lengths)

    def threshold(self, label: int) -> float:
        return self.chosen.thresholds[label]

    def evidence(self, posteriors: np.ndarray) -> np.ndarray:
        """Each keyword's highest log-odds against the background, whose likelier class has 0."""
        rows = np.log(posteriors[:: self.step].astype(float) + _TINY)
        background = np.logaddexp(rows[:, self.quiet], rows[:, self.other])
        log_odds = (rows - background[:, None]).max(axis=0)
        speech = (rows[:, self.other] - rows[:, self.quiet]).max()
        log_odds[[self.quiet, self.other]] = min(-speech, 0), min(speech, 0)
        return log_odds

    def probabilities(self, posteriors: np.ndarray) -> np.ndarray:
        logits = self.evidence(posteriors)
        if self.clip_weights:
            logits = np.append(logits, 1) @ self.clip_weights
        return np.exp(logits - np.logaddexp.reduce(logits))

    def fitted(self, clips: Sequence[np.ndarray], labels: np.ndarray) -> "KeywordDecoder":
        """To dev clips, which must include other words, or it would learn to reject nothing."""
        evidence = np.array([np.append(self.evidence(clip), 1) for clip in clips])
        as_it_is = np.eye(len(self.lengths) + 1, len(self.lengths))
        spread = np.append(np.full(len(self.lengths), _WEIGHTS_SPREAD), _BIAS_SPREAD)
        weights = fit_softmax(evidence, labels, as_it_is, spread[:, None])
        return replace(self, clip_weights=tuple(map(tuple, weights.tolist())))

    def find(self, posteriors: np.ndarray, threshold: float | None = None) -> list[Found]:
        """Each peak that reaches the `threshold`, or by default its keyword's own."""
        rows = posteriors[:: self.step].copy()
        rows[:, [self.quiet, self.other]] = 0
        words = rows.argmax(axis=1)
        best = rows.max(axis=1)
        around = np.pad(best, 1)
        lowest = np.array(self.chosen.thresholds)[words]
        is_likely = best >= (lowest if threshold is None else max(threshold, FAINTEST_EVENT))
        events: list[Found] = []
        for row in np.flatnonzero(is_likely & (best > around[:-2]) & (best >= around[2:])).tolist():
            word = int(words[row])
            stop = row * self.step + 1
            event = Found(max(0, stop - self.lengths[word]), stop, word, float(best[row]))
            if events and is_repeat(event, events[-1]):
                # Live, the earlier one is out by now. Only a lowered threshold lets it give way.
                last = events[-1]
                if last.probability >= min(event.probability, self.threshold(last.word)):
                    continue
                events.pop()
            events.append(event._replace(start=max(event.start, events[-1].stop if events else 0)))
        return events
