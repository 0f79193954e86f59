"""Decoding audio and computing features on every core, a bounded way ahead of their use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_AHEAD = 1200.0
_ITEMS_AHEAD = 256


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], seconds: Callable[[Item], float]
) -> Iterator["Future[Result]"]:
    """A future for each item, in order. Only so many `seconds` of audio wait in memory."""
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    pending: deque[tuple[Future[Result], float]] = deque()
    try:
        for item in items:
            size = seconds(item)
            while pending and (
                len(pending) >= _ITEMS_AHEAD or size + sum(s for _, s in pending) > _SECONDS_AHEAD
            ):
                yield pending.popleft()[0]
            pending.append((pool.submit(work, item), size))
        while pending:
            yield pending.popleft()[0]
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
