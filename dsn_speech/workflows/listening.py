"""`listen`: keywords from a pipe or a microphone, with a word when the machine is too slow."""

import time
from collections.abc import Iterable, Iterator
from io import BufferedReader

import numpy as np

from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Segment
from dsn_speech.formats.audio.live import Microphone, piped_chunks
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.stream import Stream

_TOO_FAR_BEHIND_SECONDS = 2.0
_SECONDS_BETWEEN_WARNINGS = 30.0
_CURE = "Close other programs, or train with `encoder='none'`."


def listen_to_pipe(
    classifier: Classifier,
    pipe: BufferedReader,
    rate: int,
    threshold: float | None,
    progress: Progress,
) -> Iterator[Segment]:
    stream = classifier.stream(rate, threshold=threshold)
    _announce("standard input", classifier, progress)
    return stream.events(_Watch(stream, progress).over(piped_chunks(pipe, rate)))


def listen_to_microphone(
    classifier: Classifier, name: str, rate: int | None, threshold: float | None, progress: Progress
) -> Iterator[Segment]:
    # This refuses a model that cannot listen, and warms the front end up before any sound waits.
    trial_rate = classifier.trained.front_end.settings.sample_rate
    classifier.stream(trial_rate, threshold=threshold).feed(np.zeros(2 * trial_rate, np.float32))
    microphone = Microphone(name, rate)
    stream = classifier.stream(microphone.rate, threshold=threshold)
    watch = _Watch(stream, progress)
    _announce(microphone.name, classifier, progress)
    return stream.events(watch.over(microphone.chunks(watch.report_loss)))


def _announce(source: str, classifier: Classifier, progress: Progress) -> None:
    progress.say(f"listening to {source} for {', '.join(classifier.thresholds)}. Ctrl-C stops.")


class _Watch:
    def __init__(self, stream: Stream, progress: Progress):
        self._stream = stream
        self._progress = progress
        self._said_at: dict[str, float] = {}

    def over(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for chunk in chunks:
            yield chunk
            if (behind := self._stream.behind) > _TOO_FAR_BEHIND_SECONDS:
                self._warn("behind", f"this machine is falling behind the sound, by {behind:.0f} s")

    def report_loss(self) -> None:
        self._warn("lost", "falling behind has lost some sound, which later times do not count")

    def _warn(self, kind: str, message: str) -> None:
        now = time.monotonic()
        if now - self._said_at.get(kind, -np.inf) >= _SECONDS_BETWEEN_WARNINGS:
            self._said_at[kind] = now
            self._progress.say(f"warning: {message}. {_CURE}")
