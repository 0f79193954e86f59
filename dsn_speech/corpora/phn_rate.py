"""Telling that a .phn file counts samples at another rate than its audio's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import Segment
from dsn_speech.corpora.media import Extent
from dsn_speech.formats import audio

_USUAL_RATES = (8000, 11025, 16000, 22050, 32000, 44100, 48000)
_JUDGED_SECONDS = 30.0
_RATE = 8000
_WINDOW = 160
_HOP = 40
_BAND_EDGES = (2, 6, 10, 16, 24, 36, 50, 64, 76)
# The spectrum is compared over so many hops before and after each moment.
_REACH = 6


def require_same_rate(segments: Sequence[Segment], recording: Extent, path: Path) -> None:
    """A .phn file does not state its rate, but where its labels end may give another away.

    Labels that end half-way may be at half the rate, or only half done. The sound decides.
    """
    last = max(segments, key=lambda s: s.end, default=None)
    if last is None or abs(last.end - recording.duration) <= LABEL_OVERRUN_SECONDS:
        return
    implied = last.end * recording.rate / recording.duration
    for rate in _USUAL_RATES:
        lowest = 0.85 if rate == 16000 and recording.rate > rate else 0.99
        if rate == recording.rate or not lowest <= implied / rate <= 1.01:
            continue
        stretch = recording.rate / rate
        if last.end > recording.duration or _fit_better_stretched(segments, recording, stretch):
            raise DsnError(
                f"its times seem to count samples at {rate} Hz, but the audio is at "
                f"{recording.rate} Hz. If the audio was resampled, use the original, or multiply "
                f"the times by {stretch:g}. If not, check that the labels belong to it.",
                path,
                last.line,
            )


def _fit_better_stretched(segments: Sequence[Segment], recording: Extent, stretch: float) -> bool:
    if recording.source is None:
        return False
    change = _spectral_change(
        audio.read_samples(replace(recording.source, end=_JUDGED_SECONDS * stretch), _RATE)
    )
    times = np.unique([time for s in segments for time in (s.start, s.end)])[:-1]
    times = times[(times > 0) & (times < _JUDGED_SECONDS)]
    if not len(times) or not change.any():
        return False

    def evidence(boundaries: np.ndarray) -> float:
        """How far the change at the boundaries exceeds the usual, in standard errors."""
        frames = np.minimum(np.round(boundaries * _RATE / _HOP).astype(int), len(change) - 1)
        usual = change[frames[0] // 2 : frames[-1] + _REACH]
        return float(
            (change[frames].mean() - usual.mean()) / (usual.std() + 1e-9) * len(frames) ** 0.5
        )

    return evidence(times * stretch) > max(evidence(times) + 0.5, 1.5)


def _spectral_change(samples: np.ndarray) -> np.ndarray:
    """For each hop, how much the spectrum after it differs from that before."""
    padded = np.pad(samples, _WINDOW // 2 + _REACH * _HOP, mode="edge")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP]
    power = abs(np.fft.rfft(frames * np.hanning(_WINDOW))) ** 2
    bands = np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1]
    totals = np.log(bands + 1e-4 * bands.mean() + 1e-20).cumsum(axis=0, dtype=float)
    means = totals[_REACH:] - totals[:-_REACH]
    return np.sqrt(np.linalg.norm(means[_REACH:] - means[:-_REACH], axis=1))
