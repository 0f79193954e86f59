"""A trained model: everything needed to go from audio to labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.features import Features
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.model.provenance import TrainingAudio
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.inference import exported_scores, frame_scores

Decoder = TypeVar("Decoder")
Scores = TypeVar("Scores", np.ndarray, Tensor)


@dataclass(frozen=True)
class Model(Generic[Decoder]):
    """Label k has the network's outputs k x states to k x states + states - 1.

    Attributes:
        task: The name of the task that trained it, which knows its `decoder`.
        fold: Labels to the classes that are scored.
        label_map: The map that training applied to its labels, which scoring repeats.
        reading: Training's tier, pattern, empty and channel, which scoring falls back on.
        aligner: The network that re-aligned the state labels, if one did.
        trained_on: What it was trained and tuned on, so that scoring can leave that out.
    """

    task: str
    preset: str
    labels: tuple[str, ...]
    states: int
    network: Stack
    front_end: FrontEnd
    decoder: Decoder
    fold: Mapping[str, str] = field(default_factory=dict)
    label_map: Mapping[str, str] = field(default_factory=dict)
    reading: Mapping[str, str] = field(default_factory=dict)
    aligner: Stack | None = None
    trained_on: TrainingAudio = field(default_factory=TrainingAudio)

    def by_label(self, log_posteriors: np.ndarray) -> np.ndarray:
        """(frames, labels) posteriors from (frames, outputs), with each label's states summed."""
        return self._states_summed(np.exp(log_posteriors))

    def _states_summed(self, posteriors: Scores) -> Scores:
        first, *others = (posteriors[:, state :: self.states] for state in range(self.states))
        return reduce(add, others, first)

    def posteriors(self, recordings: Sequence[Features], runtime: Runtime) -> Iterator[np.ndarray]:
        """(frames, labels) for each recording's (frames, values) features."""
        return frame_scores(self.network, recordings, runtime, self.by_label)

    def exportable(self) -> Callable[[Tensor], Tensor]:
        """For torch.export to trace: from mono samples at the model's rate to `posteriors`."""
        features_of = self.front_end.to(CPU.device).in_float32().exportable()
        network = self.network.to(CPU)

        def by_label(log_posteriors: Tensor) -> Tensor:
            return self._states_summed(log_posteriors.exp())

        return lambda samples: exported_scores(network, features_of(samples), by_label)

    def require_width(self, features: Features, place: Path | str) -> None:
        if features.shape[1] != self.network.n_inputs:
            raise DsnError(
                f"has {features.shape[1]} values a frame. "
                f"Give the {self.network.n_inputs} that the model was trained on.",
                place,
            )
