"""The boundary refiner: a small network that scores each place near a boundary between phones.

It reads short-window spectra around the place, and how far they are from the middles of the phones
on both sides. So it needs no labels, and serves any language. docs/alignment.md has the method.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

# Places are frames of the spectra, and this many to either side of a boundary are scored.
REACH = 24
PLACES = torch.arange(-REACH, REACH + 1)
_OFFSETS = torch.tensor([-14, -9, -5, -3, -1, 1, 3, 5, 9, 14])
_WINDOW = torch.arange(-REACH - 14, REACH + 15)
_SEEN_FROM_EACH_PLACE = PLACES[:, None] + _OFFSETS - _WINDOW[0]
# A phone is known by the mean of these frames around its middle, or around a nearer point.
_MIDDLE = torch.arange(-4, 5)
_FURTHEST_MIDDLE = 32
_DISTANCES = 3
_HIDDEN = (48, 32)

Weights = Mapping[str, Tensor]


class Boundaries(NamedTuple):
    """Each is (boundaries,). The first three count frames of the spectra.

    Attributes:
        start, at, end: Where the phone on the left starts, the boundary, and where the next ends.
        left, right: The two phones' rows in the weights of that name. Row 0 is for any other.
    """

    start: Tensor
    at: Tensor
    end: Tensor
    left: Tensor
    right: Tensor

    def some(self, which: Tensor | slice) -> "Boundaries":
        return Boundaries(*(values[which] for values in self))


def weight_shapes(bands: int, labels: int) -> dict[str, tuple[int, ...]]:
    first, second = _HIDDEN
    return {
        "around": (len(_OFFSETS) * (bands + _DISTANCES), first),
        "middles": (2 * bands, first),
        "left": (labels + 1, first),
        "right": (labels + 1, first),
        "first_bias": (first,),
        "second": (first, second),
        "second_bias": (second,),
        "readout": (second,),
    }


def place_scores(
    weights: Weights, spectra: Tensor, boundaries: Boundaries, noise: Tensor | None = None
) -> Tensor:
    """(boundaries, PLACES) logits that a boundary lies in each frame, from (frames, bands).

    Args:
        noise: In training, a pool from which each boundary's frames get some.
    """

    def frames(centres: Tensor, offsets: Tensor) -> Tensor:
        return spectra[(centres.long()[:, None] + offsets).clamp(0, len(spectra) - 1)].float()

    start, at, end = boundaries[:3]
    window = frames(at, _WINDOW)
    mean = window.mean(dim=1, keepdim=True)
    window = window - mean
    if noise is not None:
        window += noise[: window.numel()].view_as(window)
    left, right = (
        frames(at + ((edge - at) / 2).clamp(-_FURTHEST_MIDDLE, _FURTHEST_MIDDLE), _MIDDLE)
        .mean(dim=1, keepdim=True)
        .sub(mean)
        for edge in (start, end)
    )
    from_left, from_right = ((window - side).square().mean(dim=2) for side in (left, right))
    leaning = 2 * (from_left - from_right) / (from_left + from_right + 0.1)
    distances = torch.stack([from_left.sqrt(), from_right.sqrt(), leaning], dim=2)
    inputs = torch.cat([window / 2, distances], dim=2)[:, _SEEN_FROM_EACH_PLACE].flatten(2)

    phones = torch.cat([left, right], dim=2)[:, 0] / 2 @ weights["middles"] + weights["first_bias"]
    phones = phones + weights["left"][boundaries.left] + weights["right"][boundaries.right]
    hidden = (inputs @ weights["around"] + phones[:, None]).relu()
    return (hidden @ weights["second"] + weights["second_bias"]).relu() @ weights["readout"]


def median_places(scores: Tensor, spread: float) -> Tensor:
    """Each boundary's likely frames after the start of its own, under a prior of that `spread`."""
    shares = (scores - ((PLACES + 0.5) / spread) ** 2 / 2).softmax(dim=1)
    totals = shares.cumsum(dim=1)
    frame = (totals < 0.5).sum(dim=1, keepdim=True)
    beyond = (totals.gather(1, frame) - 0.5) / shares.gather(1, frame)
    return (PLACES[frame] + 1 - beyond)[:, 0]
