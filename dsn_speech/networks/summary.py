"""The layers with which a `tuned` block refines the summary Z that it gets from the block below.

Z has a row for every few frames. With X the block's input, each layer computes

    Z <- normalise(Z + map([X, Z at its offsets] W + b) A + a)

The lowest layer of a stack has no Z to read or to add to.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, pad

from dsn_speech.networks.hidden import HiddenMap
from dsn_speech.networks.layer import Layer

NORMALISING_EPSILON = 1e-5


class Neighbours:
    """Which rows lie near each other, when several sequences stand end to end.

    `owners` numbers each row's sequence. Beyond its own sequence, a row sees zeros.
    """

    def __init__(self, owners: Tensor):
        self._owners = owners
        self._found: dict[tuple[int, ...], Tensor] = {}
        self._readers: dict[tuple[int, ...], Tensor] = {}

    def among(self, rows: slice) -> "Neighbours":
        return Neighbours(self._owners[rows])

    def at(self, offsets: tuple[int, ...]) -> Tensor:
        """(rows, offsets): each neighbour's row, or the number of rows if there is none."""
        if offsets not in self._found:
            count = len(self._owners)
            own = torch.arange(count, device=self._owners.device)
            rows = torch.stack([own + offset for offset in offsets], dim=1)
            inside = rows.clamp(0, count - 1)
            is_near = (inside == rows) & (self._owners[inside] == self._owners[:, None])
            self._found[offsets] = rows.where(is_near, count)
        return self._found[offsets]

    def readers(self, offsets: tuple[int, ...]) -> Tensor:
        """(rows, offsets): where each row occurs in `at(offsets)` flattened, or else its length."""
        if offsets not in self._readers:
            rows = self.at(tuple(-offset for offset in offsets))
            places = rows * len(offsets) + torch.arange(len(offsets), device=rows.device)
            self._readers[offsets] = places.clamp_max_(rows.numel())
        return self._readers[offsets]

    def splice(self, summary: Tensor, offsets: tuple[int, ...]) -> Tensor:
        """(rows, offsets x values), from `summary` as (rows, values)."""
        with_zeros = pad(summary, (0, 0, 0, 1))
        return with_zeros.index_select(0, self.at(offsets).flatten()).view(len(summary), -1)


@dataclass(frozen=True)
class SummaryLayer:
    """`offsets` count rows of Z. `hidden` is W and b, and `narrow` is A and a."""

    offsets: tuple[int, ...]
    hidden: Layer
    narrow: Layer

    @property
    def size(self) -> int:
        """Values in a row of Z."""
        return len(self.narrow.bias)

    @property
    def n_inputs(self) -> int:
        """Columns of X that it reads: all, or none."""
        return len(self.hidden.weight) - len(self.offsets) * self.size

    def forward(
        self, x: Tensor, summary: Tensor | None, neighbours: Neighbours, hidden_map: HiddenMap
    ) -> Tensor:
        """The new Z as (rows, size)."""
        parts = [x] if self.n_inputs else []
        if summary is not None:
            parts.append(neighbours.splice(summary, self.offsets))
        change = self.narrow(hidden_map.forward(self.hidden(torch.cat(parts, dim=1))))
        total = change if summary is None else change + summary
        return layer_norm(total, (self.size,), eps=NORMALISING_EPSILON)


@dataclass(frozen=True)
class Summariser:
    """A block's summary layers, and the rows of the last one's Z that its readout sees."""

    layers: tuple[SummaryLayer, ...]
    readout_offsets: tuple[int, ...]

    @property
    def size(self) -> int:
        return self.layers[0].size

    @property
    def reads_below(self) -> bool:
        """Whether it starts from the summary of the block below."""
        return bool(self.layers[0].offsets)

    @property
    def reach(self) -> int:
        """In rows, up to its last Z."""
        return sum(max(map(abs, layer.offsets), default=0) for layer in self.layers)

    @property
    def weights(self) -> list[Layer]:
        return [part for layer in self.layers for part in (layer.hidden, layer.narrow)]

    def with_weights(self, weights: list[Layer]) -> "Summariser":
        pairs = zip(self.layers, weights[::2], weights[1::2], strict=True)
        layers = (SummaryLayer(layer.offsets, hidden, narrow) for layer, hidden, narrow in pairs)
        return replace(self, layers=tuple(layers))

    def forward(
        self, x: Tensor, below: Tensor | None, neighbours: Neighbours, hidden_map: HiddenMap
    ) -> Tensor:
        """Z as (rows, size), from X as (rows, inputs) and the Z `below`, if it reads one."""
        first, *others = self.layers
        summary = first.forward(x, below, neighbours, hidden_map)
        for layer in others:
            summary = layer.forward(x, summary, neighbours, hidden_map)
        return summary
