"""From labels on frames to a prediction in seconds."""

from collections.abc import Iterable
from typing import NamedTuple

from dsn_speech.core.records import Prediction, Segment
from dsn_speech.frontends.front_end import Recording


class Event(NamedTuple):
    """A label on frames [start, stop)."""

    start: int
    stop: int
    label: str
    probability: float


def timed_prediction(
    recording: Recording, events: Iterable[Event], hop: float, notes: Iterable[str] = ()
) -> Prediction:
    def seconds(frame: int) -> float:
        return recording.duration if frame == len(recording.features) else round(frame * hop, 6)

    segments = tuple(
        Segment(seconds(event.start), seconds(event.stop), event.label, event.probability)
        for event in events
    )
    return Prediction(
        recording.name, recording.duration, segments, notes=(*recording.notes, *notes)
    )
