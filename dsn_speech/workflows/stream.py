"""`Classifier.stream`: keywords in sound that arrives a chunk at a time."""

from collections.abc import Iterable, Iterator
from time import perf_counter

import numpy as np
import soxr

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Segment
from dsn_speech.core.threads import one_thread
from dsn_speech.formats.audio import Reader, Waveform
from dsn_speech.tasks.task import LiveSearch


class Stream:
    """Gives each keyword once, as a `Segment` whose times count from the first chunk.

    A chunk is an array of (samples,) or (samples, channels), of any length.

    Attributes:
        behind: By how many seconds the work has fallen behind sound that arrives in real time.
    """

    def __init__(self, search: LiveSearch, rate: int, model_rate: int):
        lowest, highest = limits.SAMPLE_RATES
        if not isinstance(rate, int | np.integer) or not lowest <= rate <= highest:
            raise DsnError(f"`rate` is {rate!r}. Give the samples a second, such as 16000.")
        self.behind = 0.0
        self._search = search
        self._rate = int(rate)
        self._resampler = None if rate == model_rate else soxr.ResampleStream(rate, model_rate, 1)
        self._has_ended = False

    def events(self, chunks: Iterable[np.ndarray]) -> Iterator[Segment]:
        """Those of all the `chunks`, each as soon as it is certain."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def feed(self, chunk: np.ndarray) -> list[Segment]:
        """The keywords that have become certain with this `chunk`."""
        if self._has_ended:
            raise DsnError("this stream has finished. Call stream() for another.")
        samples = np.asarray(chunk)
        if samples.dtype.kind not in "iuf" or not samples.ndim:
            raise DsnError(
                "a chunk is an array of samples, and events() takes a list of them. For 16-bit "
                "bytes, give numpy.frombuffer(chunk, numpy.int16)."
            )
        if not len(samples):
            return []
        began = perf_counter()
        events = []
        with one_thread():
            for block in Reader(Waveform(samples, self._rate)):
                own = self._resampler.resample_chunk(block) if self._resampler else block
                events += self._search.add(own)
        spent = perf_counter() - began
        self.behind = max(0.0, self.behind + spent - len(samples) / self._rate)
        return events

    def finish(self) -> list[Segment]:
        """After the last chunk: any keyword at the very end."""
        if self._has_ended:
            return []
        self._has_ended = True
        rest = np.empty(0, np.float32)
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
        with one_thread():
            return self._search.add(rest) + self._search.finish()
