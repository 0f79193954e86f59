"""How well a transcript fits the sound that it was aligned with, from 0 to 1."""

from collections.abc import Sequence

import numpy as np

from dsn_speech.decoding.forced import TimedPhone
from dsn_speech.decoding.graph import Pronunciations

POOR_FIT = 0.48
# With fewer phones than the second, a right transcript may fit badly by chance. Up to the first,
# nothing can be told.
_TOO_FEW_PHONES = (3, 10)
# So many nats a frame below the best phone make a phone count 1/e.
_SOFTNESS = 4.0
# A wrong transcript can pick what suits it and call the rest asides. So an aside counts as one
# unheard phone for so many frames, and at most as so many.
_FRAMES_A_PHONE = 20
_MOST_PHONES_AN_ASIDE = 6


def fit_of(
    scores: np.ndarray,
    timed: Sequence[TimedPhone],
    words: Sequence[Pronunciations],
    states: int,
    pause: int | None,
) -> tuple[float, int]:
    """The mean over the transcript's phones, of which a skipped one gives 0; and their number.

    Pauses and fillers are not judged.
    """
    unjudged = (pause, scores.shape[1] // states)
    heard = [phone for phone in timed if phone.phone not in unjudged]
    needed = {number for number, word in enumerate(words) if word[-1]}
    skipped = needed - {phone.word for phone in timed}
    count = len(heard) + sum(phone not in unjudged for w in skipped for phone in words[w][0])
    if not heard:
        return 0.0, count
    shortfall = phone_scores(scores, heard, states).max(axis=1) - scores.max(axis=1)
    totals = np.concatenate([[0], np.cumsum(shortfall, dtype=float)])
    starts, stops = np.array([phone[:2] for phone in heard]).T
    means = (totals[stops] - totals[starts]) / (stops - starts)
    gaps = np.subtract([*(p.start for p in timed), len(scores)], [0, *(p.stop for p in timed)])
    asides = np.minimum(gaps / _FRAMES_A_PHONE, _MOST_PHONES_AN_ASIDE).sum()
    return float(np.exp(means / _SOFTNESS).sum() / (count + asides)), count


def threshold_for(phones: int, poor_fit: float) -> float:
    return float(np.interp(phones, _TOO_FEW_PHONES, (0, poor_fit)))


def poor_among(fits: Sequence[float]) -> float:
    """A model fits all the transcripts that it has learnt from better, even the wrong ones."""
    return float(np.interp(np.median(fits), (0.8, 0.95), (POOR_FIT, 0.8)))


def phone_scores(scores: np.ndarray, timed: Sequence[TimedPhone], states: int) -> np.ndarray:
    """(frames, states): those of the phone at each frame, or of the first where there is none."""
    columns = np.tile(np.arange(states, dtype=np.int32), (len(scores), 1))
    for start, stop, phone, *_ in timed:
        columns[start:stop] += phone * states
    return np.take_along_axis(scores, columns, axis=1)
