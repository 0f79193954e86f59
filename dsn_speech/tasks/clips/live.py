"""A clip model's classes, each found once, in sound that is still arriving."""

import numpy as np

from dsn_speech.core.records import Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.decoding.clips import Found, is_repeat
from dsn_speech.model.model import Model
from dsn_speech.model.streaming import LivePosteriors
from dsn_speech.tasks.clips.recognition import AnyDecoder
from dsn_speech.tasks.task import LiveSearch

# The decoder searches the posteriors of so many words' time, and of at most so many frames.
_WORDS_HELD = 4
_MOST_FRAMES_HELD = 3000


class ClipSearch(LiveSearch):
    """Takes mono samples at the front end's rate. Times count from the first of them."""

    def __init__(self, model: Model[AnyDecoder], runtime: Runtime, threshold: float | None):
        self._model = model
        self._threshold = threshold
        self._scores = LivePosteriors(model, runtime)
        self._held = np.empty((0, len(model.labels)), np.float32)
        self._held_from = 0
        self._last = Found(0, 0, -1, 0.0)

    def add(self, samples: np.ndarray) -> list[Segment]:
        wait = self._model.decoder.wait
        return [event for own in self._scores.add(samples) for event in self._search(own, wait)]

    def finish(self) -> list[Segment]:
        return self._search(self._scores.finish(), wait=0)

    def _search(self, posteriors: np.ndarray, wait: int) -> list[Segment]:
        """The new events that have `wait` frames after them."""
        model = self._model
        self._held = np.concatenate([self._held, posteriors])
        if not len(self._held):
            return []
        events = []
        first = self._held_from
        for start, stop, word, probability in model.decoder.find(self._held, self._threshold):
            found = Found(first + start, first + stop, word, probability)
            # One that the start of what is held cuts short was judged long ago, when it was whole.
            is_whole = start > 0 or first == 0
            if is_whole and stop + wait <= len(self._held) and not is_repeat(found, self._last):
                frames = max(found.start, self._last.stop), found.stop
                begin, end = (round(frame * model.front_end.hop, 6) for frame in frames)
                events.append(Segment(begin, end, model.labels[word], probability))
                self._last = found
        period = model.network.period
        kept = min(_WORDS_HELD * max(model.decoder.word_frames, period), _MOST_FRAMES_HELD)
        spent = max(0, (len(self._held) - kept) // period * period)
        self._held = self._held[spent:]
        self._held_from += spent
        return events
