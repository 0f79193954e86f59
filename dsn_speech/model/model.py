"""A trained model: everything needed to go from audio to labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.features import Features
from dsn_speech.core.runtime import Runtime
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.model.provenance import TrainingAudio
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.inference import frame_scores

Decoder = TypeVar("Decoder")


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
        posteriors = np.exp(log_posteriors)
        first, *others = (posteriors[:, state :: self.states] for state in range(self.states))
        return sum(others, first)

    def posteriors(self, recordings: Sequence[Features], runtime: Runtime) -> Iterator[np.ndarray]:
        """(frames, labels) for each recording's (frames, values) features."""
        return frame_scores(self.network, recordings, runtime, self.by_label)

    def require_width(self, features: Features, place: Path | str) -> None:
        if features.shape[1] != self.network.n_inputs:
            raise DsnError(
                f"has {features.shape[1]} values a frame. "
                f"Give the {self.network.n_inputs} that the model was trained on.",
                place,
            )
