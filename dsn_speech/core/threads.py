"""Decoding audio and computing features on every core, a bounded way ahead of their use."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_AHEAD = 1200.0
_ITEMS_AHEAD = 256


@contextmanager
def one_thread() -> Iterator[None]:
    """For many small operations, between which idle threads would spin."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(cores)


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], seconds: Callable[[Item], float]
) -> Generator[Result, None, None]:
    """Each item's result, in order. Only so many `seconds` of audio wait in memory."""
    cores = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    futures: deque[Future[Result]] = deque()
    sizes: deque[float] = deque()
    try:
        for item in items:
            size = seconds(item)
            while futures and (len(futures) >= _ITEMS_AHEAD or size + sum(sizes) > _SECONDS_AHEAD):
                sizes.popleft()
                yield futures.popleft().result()
            futures.append(pool.submit(work, item))
            sizes.append(size)
        while futures:
            yield futures.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
