"""A trained model: everything needed to go from audio to labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.formats.audio import FINGERPRINT_SIZE
from dsn_speech.frontends.mel import FrontEnd
from dsn_speech.networks.stack import Stack


@dataclass(frozen=True)
class Heard:
    """What a model was trained and tuned on, a row for each utterance.

    Attributes:
        spans: (hash of the file plus its channel, start ms, end ms).
        samples: The recordings' fingerprints, zero where one is not known. None if none is.
    """

    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    samples: np.ndarray | None = None

    def __add__(self, other: "Heard") -> "Heard":
        spans = np.concatenate([self.spans, other.spans])
        if self.samples is None and other.samples is None:
            return Heard(spans)
        return Heard(spans, np.concatenate([self._samples_or_zeros(), other._samples_or_zeros()]))

    def _samples_or_zeros(self) -> np.ndarray:
        return (
            np.zeros((len(self.spans), FINGERPRINT_SIZE)) if self.samples is None else self.samples
        )


@dataclass(frozen=True)
class Model:
    """`task` is "phones", "clips" or, with no front end and no decoder, "vectors".

    Attributes:
        fold: Labels to the classes that are scored.
        label_map: The --map that training used, which scoring repeats.
        reading: Its --tier, --pattern, --empty and --channel, which scoring falls back on.
        aligner: The network that re-aligned the state labels, if one did.
        heard: What it was trained and tuned on, so that scoring can leave that out.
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
    heard: Heard = field(default_factory=Heard)

    def by_label(self, log_posteriors: np.ndarray) -> np.ndarray:
        """(frames, labels) posteriors, with each label's states summed."""
        posteriors = np.exp(log_posteriors)
        return sum(
            (posteriors[:, s :: self.states] for s in range(1, self.states)),
            posteriors[:, :: self.states],
        )
