"""The backward pass of some blocks, written out, in buffers that every step reuses.

Each block's loss reaches its own layers and stops there: its first layer passes nothing down.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from dsn_speech.networks.block import Block
from dsn_speech.networks.hidden import HIDDEN_MAPS, HiddenMap
from dsn_speech.networks.layer import Layer
from dsn_speech.networks.summary import NORMALISING_EPSILON, Neighbours, SummaryLayer
from dsn_speech.training.job import Batch
from dsn_speech.training.noise import NoisePool
from dsn_speech.training.parameters import Parameters

# Confident softmaxes underflow, and on Intel CPUs products with denormals are very slow. So such
# posteriors are made zero. torch's own switch would reach one thread only, and is the caller's.
_NEGLIGIBLE = 1e-12


class Trainable(NamedTuple):
    """A layer's place in `Parameters`."""

    value: Layer
    grad: Layer


class _Scratch:
    """Buffers whose contents are soon used, shared by shape so that they stay in the cache."""

    def __init__(self, like: Tensor):
        self._like = like
        self._buffers: dict[tuple[object, ...], Tensor] = {}

    def get(self, purpose: str, rows: int, columns: int) -> Tensor:
        key = purpose, rows, columns
        if key not in self._buffers:
            self._buffers[key] = self._like.new_zeros(rows, columns)
        return self._buffers[key]


class _Dense:
    """Hidden layers and then a linear one, whose input may come in several parts."""

    def __init__(
        self, layers: Sequence[Trainable], hidden: HiddenMap, rows: int, scratch: _Scratch
    ):
        self.layers = layers
        self._map = hidden
        self._scratch = scratch
        self._pre = [own.value.bias.new_empty(rows, len(own.value.bias)) for own in layers[:-1]]
        self._inputs: list[Sequence[Tensor]] = []
        self._masks: list[Tensor] = []

    def forward(self, parts: Sequence[Tensor], dropout: NoisePool | None, out: Tensor) -> Tensor:
        self._inputs = [parts]
        self._masks = []
        for layer, pre in zip(self.layers, self._pre, strict=False):
            hidden = self._map.forward(_affine(self._inputs[-1], layer.value, pre))
            if dropout:
                self._masks.append(dropout.like(hidden))
                hidden = hidden * self._masks[-1]
            self._inputs.append([hidden])
        return _affine(self._inputs[-1], self.layers[-1].value, out)

    def backward(self, error: Tensor) -> Tensor:
        """From dE/d of its output, write the gradients, and return dE/d of the first layer's."""
        for i in reversed(range(len(self.layers))):
            value, grad = self.layers[i]
            for part, own in zip(self._inputs[i], _bands(grad, self._inputs[i]), strict=True):
                torch.mm(part.T, error, out=own)
            torch.sum(error, dim=0, out=grad.bias)
            if i:
                back = self._scratch.get(f"back {i}", len(error), len(value.weight))
                torch.mm(error, value.weight.T, out=back)
                if self._masks:
                    back.mul_(self._masks[i - 1])
                error = self._map.backward(back, self._pre[i - 1])
        return error


def _affine(parts: Sequence[Tensor], layer: Layer, out: Tensor) -> Tensor:
    first, *others = zip(parts, _bands(layer, parts), strict=True)
    torch.addmm(layer.bias, *first, out=out)
    for part, band in others:
        out.addmm_(part, band)
    return out


def _bands(layer: Layer, parts: Sequence[Tensor]) -> Sequence[Tensor]:
    """The rows of the weights that meet each part of the input."""
    if len(parts) == 1:
        return [layer.weight]
    return layer.weight.split([part.shape[1] for part in parts])


class _Splice:
    """The summary at some offsets, as the last part of a layer's input."""

    def __init__(self, offsets: tuple[int, ...], size: int, rows: int, layer: Layer):
        self._offsets = offsets
        self._spliced = layer.weight.new_empty(rows * len(offsets), size)
        self._weight = layer.weight[-len(offsets) * size :]

    def forward(self, summary: Tensor, neighbours: Neighbours) -> Tensor:
        """`summary` has an extra row, of zeros."""
        torch.index_select(summary, 0, neighbours.at(self._offsets).view(-1), out=self._spliced)
        return self._spliced.view(-1, len(self._weight))

    def backward(self, error: Tensor, neighbours: Neighbours, scratch: _Scratch) -> Tensor:
        """dE/dZ as (rows, size), from dE/d of the layer's output."""
        count, size = self._spliced.shape
        back = scratch.get("spliced", count + 1, size)  # Its last row stays zero.
        torch.mm(error, self._weight.T, out=back[:count].view(len(error), -1))
        return embedding_bag(neighbours.readers(self._offsets), back, mode="sum")


class _SummaryPass:
    """A `SummaryLayer`, with what its backward pass needs."""

    def __init__(self, layer: SummaryLayer, dense: _Dense, rows: int):
        self._layer = layer
        self._dense = dense
        first = dense.layers[0].value
        self._splice = _Splice(layer.offsets, layer.size, rows, first) if layer.offsets else None
        # Normalising leaves the extra row of zeros as it is, ready for the next splice.
        self._total = first.weight.new_zeros(rows + 1, layer.size)

    def forward(
        self, x: Tensor, summary: Tensor | None, neighbours: Neighbours, dropout: NoisePool | None
    ) -> Tensor:
        parts = [x] if self._layer.n_inputs else []
        if self._splice and summary is not None:
            parts.append(self._splice.forward(summary, neighbours))
        self._dense.forward(parts, dropout, out=self._total[:-1])
        if summary is not None:
            self._total += summary
        result, self._mean, self._scale = torch.native_layer_norm(
            self._total, (self._layer.size,), None, None, NORMALISING_EPSILON
        )
        return result

    def backward(self, error: Tensor) -> tuple[Tensor, Tensor]:
        """From dE/d of its Z, write the gradients. Returns dE/d of its sum, and of XW + b."""
        total, mean, scale = self._total[:-1], self._mean[:-1], self._scale[:-1]
        error, *_ = torch.ops.aten.native_layer_norm_backward(
            error, total, (self._layer.size,), mean, scale, None, None, (True, False, False)
        )
        return error, self._dense.backward(error)

    def pass_down(
        self, errors: tuple[Tensor, Tensor], near: Neighbours, scratch: _Scratch
    ) -> Tensor:
        """dE/d of the Z that it read, from what `backward` returned."""
        assert self._splice
        direct, through_hidden = errors
        return self._splice.backward(through_hidden, near, scratch).add_(direct)


class _BlockPass:
    def __init__(self, block: Block, layers: Iterator[Trainable], rows: int, scratch: _Scratch):
        def dense(count: int) -> _Dense:
            own = [next(layers) for _ in range(count)]
            return _Dense(own, HIDDEN_MAPS[block.hidden], rows, scratch)

        summariser = block.summariser
        self._scratch = scratch
        own = summariser.layers if summariser else ()
        self._summary_layers = [_SummaryPass(layer, dense(2), rows) for layer in own]
        self._top = dense(len(block.layers))
        self._splice = summariser and _Splice(
            summariser.readout_offsets, summariser.size, rows, self._top.layers[0].value
        )
        self._y = scratch.get("outputs", rows, len(block.layers[-1].bias))

    def forward(
        self, batch: Batch, summary: Tensor | None, dropout: NoisePool | None
    ) -> tuple[Tensor, Tensor | None]:
        """Y, and the summary to pass up."""
        x = batch.x
        if self._splice and batch.neighbours:
            for layer in self._summary_layers:
                summary = layer.forward(batch.x, summary, batch.neighbours, dropout)
            assert summary is not None
            x = self._splice.forward(summary, batch.neighbours)
        return self._top.forward([x], dropout, out=self._y), summary

    def backward(self, error: Tensor, neighbours: Neighbours | None) -> None:
        error = self._top.backward(error)
        if self._splice and neighbours:
            error = self._splice.backward(error, neighbours, self._scratch)
            lowest, *others = self._summary_layers
            for layer in reversed(others):
                error = layer.pass_down(layer.backward(error), neighbours, self._scratch)
            lowest.backward(error)


class Backprop:
    """Gradients of each block's summed cross-entropy, or of half its squared error.

    `parameters` holds the weights of the `blocks`, in order. Each batch has `rows` rows.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        parameters: Parameters,
        rows: int,
        *,
        softmax: bool = True,
        lane: int = 0,
    ):
        layers = map(Trainable, paired(parameters.values), paired(parameters.grads_of_lanes[lane]))
        like = parameters.values[0]
        scratch = _Scratch(like)
        self._blocks = [_BlockPass(block, layers, rows, scratch) for block in blocks]
        self._softmax = softmax
        self._minus_one = like.new_full((1, 1), -1)

    def gradient(self, batch: Batch, dropout: NoisePool | None = None) -> None:
        """Write to this lane's gradients."""
        targets = batch.targets[:, None]
        summary = None
        for block in self._blocks:
            y, summary = block.forward(batch, summary, dropout)
            error = y.view(len(targets), -1)
            if self._softmax:
                error = torch.threshold_(torch.softmax(error, 1, out=error), _NEGLIGIBLE, 0)
            error.scatter_add_(1, targets, self._minus_one.expand(len(targets), 1))
            if batch.is_labelled is not None:
                error.mul_(batch.is_labelled[:, None])
            block.backward(y, batch.neighbours)


def paired(tensors: Sequence[Tensor]) -> list[Layer]:
    return [Layer(*pair) for pair in zip(tensors[::2], tensors[1::2], strict=True)]
