"""A recording's features, which a costly front end computes only where they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, Self

from torch import Tensor


class PendingFeatures(ABC):
    """Stands for (frames, values). Slicing it computes nothing."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def __getitem__(self, frames: slice) -> Self: ...

    @classmethod
    @abstractmethod
    def compute(cls, parts: Iterable[Self]) -> Iterator[Tensor]:
        """Each of the `parts`, which are all from one front end."""


Features = Tensor | PendingFeatures


def computed(parts: Iterable[Features]) -> Iterator[Tensor]:
    """Each as (frames, values), in float32 or float16. Many at once are faster than one by one."""
    for kind, own in groupby(parts, type):
        alike: Iterator[Any] = own
        yield from kind.compute(alike) if issubclass(kind, PendingFeatures) else alike
