"""Speech set in a long pause, or said again and again, for a model on an encoder to learn from.

An encoder gives unusual features where it hears no speech at all, and much the same ones for
speech that it has just heard. A model that has met neither finds phones in a long pause. One that
has met only the pauses takes repeated speech for silence.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.settings import AugmentSettings
from dsn_speech.frontends.augmentation import loudness_of, room_noise

_PAUSE_SECONDS = 24.0
_PAUSE_SNR = (42.0, 8.0)
_REPEATED_SECONDS = 1.5
_REPEATS = 6
_GAP_SECONDS = 0.5
_REPEATS_SNR = (45.0, 20.0)
# The noise changes its colour and its level so often, and by up to so much.
_ROOM_SECONDS = 4
_ROOMS_DB = 15.0


@dataclass(frozen=True)
class Scene:
    """An utterance's seconds `start` to `end`, beginning at each of the `places` in room noise."""

    start: float
    end: float
    places: tuple[float, ...]
    seconds: float
    snr: float

    def samples(self, speech: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """From those of the `speech`, which is already cut to the span."""
        speech = speech - speech.mean()
        level = loudness_of(speech, rate) * 10 ** (-self.snr / 20)
        rooms = [
            10 ** (rng.uniform(-_ROOMS_DB, 0) / 20) * room_noise(_ROOM_SECONDS * rate, rng)
            for _ in range(math.ceil(self.seconds / _ROOM_SECONDS))
        ]
        room = np.float32(level) * np.concatenate(rooms)[: round(self.seconds * rate)]
        for place in self.places:
            stretch = room[round(place * rate) :][: len(speech)]
            stretch += speech[: len(stretch)]
        return room

    def placed(self, segments: Iterable[Segment]) -> list[Segment]:
        """The utterance's `segments`, wherever they are heard."""
        spans = [
            (max(s.start, self.start) - self.start, min(s.end, self.end) - self.start, s.label)
            for s in segments
            if s.start < self.end and self.start < s.end
        ]
        return [Segment(at + a, at + b, label) for at in self.places for a, b, label in spans]

    def pauses(self) -> list[tuple[float, float]]:
        ends = [place + self.end - self.start for place in self.places]
        return list(zip([0.0, *ends], [*self.places, self.seconds], strict=True))


def scenes_for(
    utterances: Sequence[Utterance], augment: AugmentSettings
) -> Iterator[tuple[Utterance, Scene]]:
    """The shortest utterances go in pauses, and evenly spaced ones are repeated."""
    shortest = cycle(sorted(utterances, key=lambda u: u.end - u.start))
    for number, snr in enumerate(np.linspace(*_PAUSE_SNR, augment.pauses).tolist()):
        u = next(shortest)
        lead = round(_PAUSE_SECONDS * (number + 0.5) / augment.pauses, 2)
        yield u, Scene(u.start, u.end, (lead,), u.end - u.start + _PAUSE_SECONDS, snr)
    for number, snr in enumerate(np.linspace(*_REPEATS_SNR, augment.repeats).tolist()):
        u = utterances[len(utterances) * number // augment.repeats]
        start = next((s.start for s in u.segments if not is_silence(s.label)), u.start)
        end = min(start + _REPEATED_SECONDS, u.end)
        period = end - start + _GAP_SECONDS
        places = tuple(_GAP_SECONDS + period * time for time in range(_REPEATS))
        yield u, Scene(start, end, places, places[-1] + period, snr)
