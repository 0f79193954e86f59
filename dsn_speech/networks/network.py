"""What running a model needs of its network."""

from typing import Protocol, Self

from torch import Tensor

from dsn_speech.core.runtime import Runtime


class Network(Protocol):
    @property
    def n_inputs(self) -> int:
        """Values in each frame of features."""

    @property
    def n_outputs(self) -> int:
        """Scores for each frame."""

    @property
    def widest(self) -> int:
        """The most values that a frame takes in any layer."""

    @property
    def reach(self) -> int:
        """How many frames to either side can affect a frame's scores."""

    @property
    def period(self) -> int:
        """Starting a multiple of so many frames later changes no score beyond the reach."""

    def to(self, runtime: Runtime) -> Self:
        """The same network on the runtime's device, in its type."""

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, n_outputs) scores: for a model, log posteriors.

        Args:
            features: (batch, frames, n_inputs), padded at the end.
            lengths: (batch,), each utterance's frames. Padding never affects their scores.
        """
