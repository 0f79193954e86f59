"""Large matrix products, by the faster of torch's two CPU libraries.

torch gives float32 products to MKL, which leaves an AMD core's AVX-512 unused. oneDNN uses it,
and is twice as fast there. Only a private operator reaches oneDNN, so it is tried before it is
trusted, and torch's public product stands in for it.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import linear

# oneDNN compiles a kernel for each new shape, which a small product does not repay.
_FEWEST_TERMS = 1 << 26
# So many products of two int8 values sum to at most 2^24, which float32 holds.
_EXACT_TERMS = 1 << 10


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right + bias, for `left` as (..., inputs) and `right` as (inputs, outputs)."""
    if torch.compiler.is_exporting():  # With no transpose for a runtime to undo as it starts.
        return left @ right if bias is None else left @ right + bias
    if by_onednn(left) and left.numel() * right.shape[1] >= _FEWEST_TERMS:
        return _onednn_product(left, right, bias)
    return linear(left, right.T, bias)


def integer_product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right exactly, as int32, for int8 matrices with under 2^17 terms in each sum.

    Only a private operator reaches a CPU's 8-bit instructions, which are several times as fast
    as float32. Without them, float32 does it, in sums that are short enough to be exact.
    """
    if left.is_cpu and integers_are_fast():
        return torch._int_mm(left, right)
    total = left.new_zeros(len(left), right.shape[1], dtype=torch.int32)
    for a, b in zip(left.split(_EXACT_TERMS, dim=1), right.split(_EXACT_TERMS), strict=True):
        total += product(a.float(), b.float()).int()
    return total


@cache
def integers_are_fast() -> bool:
    """Without VNNI, torch has only a slow loop."""
    if not torch.cpu.get_capabilities().get("avx512_vnni"):
        return False
    left = torch.full((32, 64), -128, dtype=torch.int8)
    try:
        return bool((torch._int_mm(left, left.T) == 64 * 128 * 128).all())
    except (AttributeError, RuntimeError, TypeError):
        return False


def by_onednn(tensor: Tensor) -> bool:
    """Whether large products of `tensor` go to oneDNN, which copies any that is not row by row."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and _onednn_wins() and _onednn_works()


def _onednn_product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], "")


@cache
def _onednn_wins() -> bool:
    """AVX-512 BF16 without AMX singles out Zen 4 and later."""
    processor = torch.cpu.get_capabilities()
    return bool(processor.get("avx512_bf16")) and not processor.get("amx_tile")


@cache
def _onednn_works() -> bool:
    left = torch.arange(6, dtype=torch.float32).view(2, 3)
    try:
        return torch.equal(_onednn_product(left, left.T, None), left @ left.T)
    except (AttributeError, RuntimeError, TypeError):
        return False
