"""Loops that stay loops when tensor code is exported, so that a long recording fits in memory.

Tracing would unroll a Python loop for the length of its example. These trace their body once,
between two marks, and `model/onnx/loops.py` makes an ONNX Loop of what lies between them. They
work only while exporting, and one cannot stand inside another.
"""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

DOMAIN = "dsn_speech"
BEGIN = "BeginLoop"
END = "EndLoop"


def stacked(count: Tensor, body: Callable[[Tensor], Tensor]) -> Tensor:
    """As torch.stack([body(number) for number in torch.arange(count)]), for a `count` over 0.

    The shape of what `body` returns must be fixed.
    """
    number = _mark(BEGIN, count, ())
    result = body(number)
    return _mark(END, result, (as_size(count, least=1), *result.shape), number)


def in_blocks(count: int, size: int, body: Callable[[Tensor], Tensor]) -> Tensor:
    """`count` rows. Given the number of one, `body` returns `size` rows from there on.

    Those that the last block has to spare are dropped.
    """
    blocks = stacked(as_tensor((count + size - 1) // size), lambda number: body(number * size))
    return blocks.flatten(0, 1).index_select(0, torch.arange(count))


def held_at_edges(values: Tensor, start: Tensor, count: int) -> Tensor:
    """`count` rows from `start` on. Beyond either end, the row at that end is repeated."""
    rows = (start + torch.arange(count)).clamp_min(0).minimum(as_tensor(values.shape[0] - 1))
    return values.index_select(0, rows)


def as_tensor(size: int) -> Tensor:
    """torch.tensor(size) would keep the value that it has in the example."""
    return torch.full((), size, dtype=torch.int64)


def as_size(value: Tensor, *, least: int) -> int:
    """int(value) would ask for a number that is known only when the exported model runs."""
    size = cast(int, value.item())
    torch._check(size >= least)
    return size


def _mark(name: str, value: Tensor, shape: tuple[int, ...], *others: Tensor) -> Tensor:
    return torch.onnx.ops.symbolic(
        f"{DOMAIN}::{name}", (value, *others), dtype=value.dtype, shape=shape, version=1
    )
