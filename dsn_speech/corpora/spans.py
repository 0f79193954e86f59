"""Sets of time in a recording."""

from bisect import bisect_right
from collections.abc import Iterable

from dsn_speech.core.records import Segment

# Tools round times, so neighbours may miss or overlap each other by this much.
ROUNDING = 0.0011


class Spans:
    """The union of some (start, end) pairs, in seconds."""

    def __init__(self, pairs: Iterable[tuple[float, float]]):
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in sorted(pairs):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    @classmethod
    def of(cls, segments: Iterable[Segment]) -> "Spans":
        return cls((s.start, s.end) for s in segments)

    @property
    def seconds(self) -> float:
        return sum(self._ends) - sum(self._starts)

    def overlaps(self, start: float, end: float, margin: float = ROUNDING) -> bool:
        """Whether any of them reaches more than `margin` into [start, end)."""
        margin = min(margin, (end - start) / 4)
        following = bisect_right(self._ends, start + margin)
        return following < len(self._starts) and self._starts[following] < end - margin

    def outside(self, segments: Iterable[Segment]) -> tuple[Segment, ...]:
        """The `segments` that none of them overlaps."""
        return tuple(s for s in segments if not self.overlaps(s.start, s.end))

    def gaps(self, start: float, end: float) -> list[tuple[float, float]]:
        """What they leave of [start, end), which must contain them."""
        edges = zip([start, *self._ends], [*self._starts, end], strict=True)
        return [(first, last) for first, last in edges if last > first]
