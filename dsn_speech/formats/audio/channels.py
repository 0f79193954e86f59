"""Mixing channels so that they never cancel, and telling when they hold different speech."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

# Statistics need only some of the samples: about so many a second, and so many in a hop.
_STATISTICS_RATE = 4000
_HOP = 200
# Polarity is judged on so many hops at a time, and changes only past this correlation.
_HOPS_JUDGED = 10
_CORRELATED = 0.1
# In dB: speech is near its channel's peak and well above its floor.
_BELOW_PEAK = 15.0
_ABOVE_FLOOR = 10.0
_DEAD_CHANNEL = 40.0
_DOMINANT = 12.0
_SHORTEST_TURN = 0.25


@dataclass(frozen=True)
class Levels:
    """Each channel's loudness, as (hops, channels), `hop` seconds apart."""

    db: np.ndarray
    hop: float

    def hold_different_speech(self) -> bool:
        """Whether each of some two channels has a turn in which the other is far quieter."""
        if not len(self.db):
            return False
        floor, peak = np.percentile(self.db, [10, 99], axis=0)
        relative = self.db - peak
        speaking = (relative > -_BELOW_PEAK) & (self.db > floor + _ABOVE_FLOOR)

        def has_turn(own: int, other: int) -> bool:
            alone = speaking[:, own] & (relative[:, own] - relative[:, other] > _DOMINANT)
            return bool(alone.sum() * self.hop >= _SHORTEST_TURN)

        live = np.flatnonzero(peak > peak.max() - _DEAD_CHANNEL).tolist()
        return any(has_turn(a, b) and has_turn(b, a) for a, b in combinations(live, 2))

    def channel_of(self, spans: list[tuple[float, float]]) -> int:
        """The channel that is nearest its own peak during `spans`, which are in seconds."""
        during = np.zeros(len(self.db), bool)
        for start, end in spans:
            during[int(start / self.hop) : int(end / self.hop) + 1] = True
        relative = self.db - np.percentile(self.db, 99, axis=0)
        return int(relative[during].clip(min=-_DEAD_CHANNEL).sum(axis=0).argmax())


class Mixer:
    """The mean of a recording's channels, each flipped while it opposes those before it.

    Channels are compared by their slopes, since a shared DC offset or hum would otherwise hide
    that their speech is opposed.
    """

    def __init__(self, rate: int, channels: int):
        self.rate = rate
        self.channels = channels
        self._step = max(1, rate // _STATISTICS_RATE)
        self._signs = np.ones(channels, np.float32)
        self._pending = np.empty((channels, 0), np.float32)
        self._powers: list[np.ndarray] = []

    def mix(self, block: np.ndarray) -> np.ndarray:
        """(samples, channels) to (samples,). Blocks must come in order."""
        some = block[:: self._step].T.copy()
        judged = self._products(some)
        power = np.sqrt(judged.diagonal(axis1=1, axis2=2))
        opposed = judged < -_CORRELATED * power[:, :, None] * power[:, None, :]
        if self._signs.min() > 0 and not opposed.any():
            return block @ (self._signs / self.channels)
        mixed = np.empty(len(block), np.float32)
        offsets = some.mean(axis=1)
        starts = [n * _HOPS_JUDGED * _HOP * self._step for n in range(len(judged))]
        for products, (start, stop) in zip(judged, pairwise([*starts, len(block)]), strict=True):
            self._align(products)
            weights = self._signs / self.channels
            # A flip leaves the DC offset as it was, or it would click.
            mixed[start:stop] = block[start:stop] @ weights + (offsets.mean() - offsets @ weights)
        return mixed

    def _products(self, some: np.ndarray) -> np.ndarray:
        """(stretches, channels, channels): the products of the slopes in each stretch to judge."""
        some = np.concatenate([self._pending, some], axis=1)
        whole = some.shape[1] // _HOP * _HOP
        self._pending = some[:, whole:]
        slopes = np.diff(some[:, :whole].reshape(self.channels, -1, _HOP))
        by_hop = np.einsum("chn,dhn->hcd", slopes, slopes)
        self._powers.append(by_hop.diagonal(axis1=1, axis2=2).copy())
        if not whole:
            slopes = np.diff(some)
            return (slopes @ slopes.T)[None]
        return np.add.reduceat(by_hop, range(0, len(by_hop), _HOPS_JUDGED))

    def _align(self, products: np.ndarray) -> None:
        for channel in range(1, self.channels):
            before = self._signs[:channel]
            shared = before @ products[:channel, channel]
            power = before @ products[:channel, :channel] @ before
            if abs(shared) > _CORRELATED * np.sqrt(abs(power * products[channel, channel])):
                self._signs[channel] = np.sign(shared)

    def levels(self) -> Levels:
        """Of all that has been mixed."""
        power = np.concatenate(self._powers)
        return Levels(10 * np.log10(power + 1e-12), _HOP * self._step / self.rate)
