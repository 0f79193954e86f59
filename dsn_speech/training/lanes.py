"""Two halves of a step side by side, each on half of torch's threads.

A step is hundreds of short operations. Threads that share each one meet after it, and spin while
they wait, which wastes much on an idle machine and most of it on a busy one. Lanes meet only a few
times a step, and sleep.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from dsn_speech.core.runtime import Runtime

# With fewer rows times weights in a step, lanes would mostly wait for Python's lock.
_LEAST_WORK = 1 << 27


@dataclass(frozen=True)
class Lanes:
    """The caller's thread and, if there is a second lane, the one thread of `other`."""

    other: ThreadPoolExecutor | None = None

    @property
    def count(self) -> int:
        return 2 if self.other else 1

    def run(self, tasks: Sequence[Callable[[], object]]) -> None:
        """Give each lane one of the `tasks`, and wait for all."""
        theirs = self.other.submit(tasks[1]) if self.other else None
        tasks[0]()
        if theirs:
            theirs.result()


ONE_LANE = Lanes()


@contextmanager
def lanes_for(work: int, runtime: Runtime) -> Iterator[Lanes]:
    """For steps of `work` rows times weights."""
    threads = torch.get_num_threads()
    if runtime.device.type != "cpu" or threads % 2 or work < _LEAST_WORK:
        yield ONE_LANE
        return
    torch.set_num_threads(threads // 2)
    try:
        with ThreadPoolExecutor(
            1, initializer=torch.set_num_threads, initargs=(threads // 2,)
        ) as other:
            yield Lanes(other)
    finally:
        torch.set_num_threads(threads)
