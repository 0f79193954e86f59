"""The state of a descent that is under way, from which a killed run goes on to the same model."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.training.parameters import Parameters

SECONDS_BETWEEN = 20.0
# Ranks must agree that one is due, which takes a message.
_STEPS_BETWEEN_ASKING = 8


@dataclass(frozen=True)
class Snapshot:
    """After `steps` and `seconds` of training. `states` has each rank's `Parameters.state`."""

    states: Tensor
    steps: int
    seconds: float


class Snapshots:
    """Hands a descent the snapshot to `start` from, if any, and gives new ones to `keep`."""

    def __init__(
        self,
        runtime: Runtime = CPU,
        start: Snapshot | None = None,
        keep: Callable[[Snapshot], None] | None = None,
    ):
        self.start = start
        self._runtime = runtime
        self._keep = keep
        self._last = time.perf_counter()
        self._began = self._last - (start.seconds if start else 0.0)

    @property
    def seconds(self) -> float:
        """Since the fit began, with those before any interruption."""
        return time.perf_counter() - self._began

    def restore(self, parameters: Parameters) -> None:
        if self.start:
            parameters.restore(self.start.states[self._runtime.rank], self.start.steps)

    def take_if_due(self, parameters: Parameters) -> None:
        if self._keep is None or parameters.steps % _STEPS_BETWEEN_ASKING:
            return
        if self._runtime.count(time.perf_counter() - self._last >= SECONDS_BETWEEN):
            states = self._runtime.gathered(parameters.state()).cpu()
            self._keep(Snapshot(states, parameters.steps, self.seconds))
            self._last = time.perf_counter()
