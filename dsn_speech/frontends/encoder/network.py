"""What every family of encoders has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar

from torch import Tensor

from dsn_speech.core.constraints import Between

RATE = 16000
SAMPLES_A_FRAME = 320
FRAMES_A_SECOND = RATE // SAMPLES_A_FRAME

# From windows of samples, each a whole number of frames, to their frames end to end. Each frame
# has the outputs of the chosen layers side by side, and is centred on its own samples.
Encode = Callable[[Sequence[Tensor]], Tensor]
Shapes = dict[str, tuple[int, ...]]
# A width or a count in a config.
Size = Annotated[int, Between(1, 1 << 16)]


class Family(ABC):
    """An encoder's architecture. It is data alone, whether from the hub or from a model file.

    Every method raises KeyError or ValueError if the config or the weights do not fit.
    """

    # The values of `model_type` in config.json that it runs.
    model_types: ClassVar[tuple[str, ...]]
    # What it can compute in, besides float32.
    narrow_types: ClassVar[tuple[str, ...]] = ()
    # How far up the layers phones are plainest, as shares of them.
    best_heights: ClassVar[tuple[float, ...]]

    # Those keys of config.json that fix the architecture, and no others.
    config: dict[str, Any]
    depth: int
    width: int

    @abstractmethod
    def __init__(self, config: Mapping[str, Any]): ...

    def layers_at(self, heights: Sequence[float]) -> tuple[int, ...]:
        """The layers that lie nearest to these shares of the way up."""
        return tuple(sorted({max(1, round(height * self.depth)) for height in heights}))

    @abstractmethod
    def shapes(self, depth: int) -> Shapes:
        """The name and shape of each of the weights that the first `depth` layers need."""

    @abstractmethod
    def published_names(self, name: str) -> list[str]:
        """What a published checkpoint may call one of the weights."""

    def fixed_weights(self) -> dict[str, Tensor]:
        """Those that no checkpoint has, since they follow from the config."""
        return {}

    @abstractmethod
    def build(self, weights: Mapping[str, Tensor], layers: Sequence[int], precision: str) -> Encode:
        """From `weights` in float32, on the device where it is to run.

        `layers` count from 1, in rising order. Several threads may call the result at once.
        """
