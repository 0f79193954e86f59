"""A trained model: everything needed to go from audio to labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.features import FrontEnd
from dsn_speech.models.stack import Stack


@dataclass(frozen=True)
class Model:
    """`task` is "phones", "clips" or, with no front end and no decoder, "vectors".

    Attributes:
        fold: Labels to the classes that are scored.
        label_map: The --map that training used, which scoring repeats.
        reading: Its --tier, --pattern and --empty, which scoring falls back on.
        aligner: The network that re-aligned the state labels, if one did.
        heard: (audio hash, start ms, end ms) of what it was trained and tuned on, so that
            scoring can leave that out.
    """

    task: str
    preset: str
    labels: tuple[str, ...]
    states: int
    network: Stack
    front_end: FrontEnd | None = None
    decoder: PhoneDecoder | ClipDecoder | None = None
    fold: Mapping[str, str] = field(default_factory=dict)
    label_map: Mapping[str, str] = field(default_factory=dict)
    reading: Mapping[str, str] = field(default_factory=dict)
    aligner: Stack | None = None
    heard: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))

    def by_label(self, log_posteriors: np.ndarray) -> np.ndarray:
        """(frames, labels) posteriors, with each label's states summed."""
        posteriors = np.exp(log_posteriors)
        return sum(
            (posteriors[:, s :: self.states] for s in range(1, self.states)),
            posteriors[:, :: self.states],
        )
