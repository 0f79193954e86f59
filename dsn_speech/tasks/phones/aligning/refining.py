"""Moving aligned boundaries to where the sound shows them, by the shipped refiner or a model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from dsn_speech.core.errors import require
from dsn_speech.core.records import Segment, Source
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.fine_spectra import FINE, FINE_HOP, fine_spectra
from dsn_speech.frontends.mel import Mel
from dsn_speech.model.model import Model
from dsn_speech.networks.packing import Arrays
from dsn_speech.networks.refiner import (
    Boundaries,
    Weights,
    median_places,
    place_scores,
    weight_shapes,
)

SHIPPED = Path(__file__).parents[3] / "data" / "refiner.safetensors"

_SHORTEST_PHONE = 0.02
_BOUNDARIES_AT_ONCE = 256


@dataclass(frozen=True)
class Refiner:
    """`labels` have weights of their own. `spread` is an aligner's usual error, in seconds."""

    filters: Mel
    weights: Weights
    spread: float
    labels: tuple[str, ...] = ()

    @classmethod
    def unpack(cls, arrays: Arrays, labels: tuple[str, ...] = ()) -> "Refiner":
        """Raises KeyError or ValueError if the `arrays` do not fit."""
        tensors = {name: torch.tensor(array).float() for name, array in arrays.items()}
        shapes = weight_shapes(FINE.mels, len(labels))
        require(all(tensors[n].shape == shape for n, shape in shapes.items()), "refiner is unfit")
        require(tensors["spread"].shape == (1,) and tensors["spread"].item() > 0, "no such spread")
        filters = Mel.restore(FINE, {"mel": tensors["mel"], "dct": torch.eye(FINE.mels)})
        return cls(filters, {n: tensors[n] for n in shapes}, tensors["spread"].item(), labels)

    def pack(self) -> Arrays:
        tensors = {**self.weights, "mel": self.filters.mel, "spread": torch.tensor([self.spread])}
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def spectra(self, audio: Source | Waveform) -> Tensor:
        return fine_spectra(audio, self.filters)

    def boundaries(self, segments: Sequence[Segment]) -> Boundaries:
        """One for each two `segments` that touch."""
        rows = {label: number for number, label in enumerate(self.labels, start=1)}
        pairs = [(a, b) for a, b in pairwise(segments) if a.end == b.start]
        times = torch.tensor([(a.start, a.end, b.end) for a, b in pairs], dtype=torch.float64)
        sides = torch.tensor([(rows.get(a.label, 0), rows.get(b.label, 0)) for a, b in pairs])
        return Boundaries(*(times.view(-1, 3) / FINE_HOP).T, *sides.view(-1, 2).long().T)

    def likeliest_times(self, spectra: Tensor, boundaries: Boundaries) -> np.ndarray:
        """In seconds. They may be out of order."""
        places = boundaries.at.round()
        for first in range(0, len(places), _BOUNDARIES_AT_ONCE):
            own = slice(first, first + _BOUNDARIES_AT_ONCE)
            near = boundaries.some(own)._replace(at=places[own])
            scores = place_scores(self.weights, spectra, near)
            places[own] += median_places(scores, self.spread / FINE_HOP)
        return places.numpy() * FINE_HOP

    def refined(self, segments: Sequence[Segment], spectra: Tensor) -> list[Segment]:
        """Only boundaries between two segments move. All keep their order, and some duration."""
        # The second pass reaches further, and knows the phones' middles better.
        return self._moved(self._moved(segments, spectra), spectra) if segments else []

    def _moved(self, segments: Sequence[Segment], spectra: Tensor) -> list[Segment]:
        starts, ends = np.array([(s.start, s.end) for s in segments]).T
        inner = np.flatnonzero(ends[:-1] == starts[1:])
        old = ends[inner]
        shifts = self.likeliest_times(spectra, self.boundaries(segments)) - old
        # Where both ends of a phone move in too far, each gives way in proportion.
        inward = np.zeros(len(segments))
        inward[inner] += (-shifts).clip(min=0)
        inward[inner + 1] += shifts.clip(min=0)
        room = (ends - starts - _SHORTEST_PHONE).clip(min=0)
        allowed = (room / inward.clip(min=1e-9)).clip(max=1)
        shifts *= np.where(shifts < 0, allowed[inner], allowed[inner + 1])
        ends[inner] = starts[inner + 1] = (old + shifts).round(4)
        return [
            Segment(start, end, s.label, s.probability)
            for start, end, s in zip(starts.tolist(), ends.tolist(), segments, strict=True)
        ]


def refiner_of(model: Model[PhoneDecoder]) -> Refiner | None:
    """None for a model of users' own features, which have no sound to read."""
    if not model.front_end.medium.has_audio:
        return None
    own = model.decoder.refiner
    return Refiner.unpack(own, model.labels) if own else shipped_refiner()


@cache
def shipped_refiner() -> Refiner:
    return Refiner.unpack(safetensors.numpy.load_file(SHIPPED))
