"""Large matrix products, by the faster of torch's two CPU libraries.

torch gives float32 products to MKL, which leaves an AMD core's AVX-512 unused. oneDNN uses it,
and is twice as fast there.
"""

import torch
from torch import Tensor

# AVX-512 BF16 without AMX singles out Zen 4 and later.
_ONEDNN_WINS = (
    torch.backends.mkldnn.is_available()
    and torch.cpu._is_avx512_bf16_supported()
    and not torch.cpu._is_amx_tile_supported()
)
# oneDNN compiles a kernel for each new shape, which a small product does not repay.
_FEWEST_TERMS = 1 << 26


def by_onednn(tensor: Tensor) -> bool:
    """Whether large products of `tensor` go to oneDNN, which copies any that is not row by row."""
    return _ONEDNN_WINS and tensor.is_cpu and tensor.dtype == torch.float32


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right + bias."""
    if by_onednn(left) and len(left) * right.numel() >= _FEWEST_TERMS:
        return torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], "")
    return left @ right if bias is None else torch.addmm(bias, left, right)
