"""The power spectrum of frames, in torch and in an exported model."""

import numpy as np
import torch
from torch import Tensor


def power_spectrum(frames: Tensor, size: int) -> Tensor:
    """(frames, size // 2 + 1), from (frames, samples), which zeros pad to `size` samples."""
    if torch.compiler.is_exporting():
        return _by_products(frames, size)
    squares = torch.view_as_real(torch.fft.rfft(frames, size)).square_()
    return squares[..., 0] + squares[..., 1]


def _by_products(frames: Tensor, size: int) -> Tensor:
    """ONNX's own DFT is slow and imprecise at some sizes."""
    angles = 2 * np.pi / size * np.outer(np.arange(frames.shape[1]), np.arange(size // 2 + 1))
    waves = (torch.tensor(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin))
    real, imaginary = (frames @ wave for wave in waves)
    return real * real + imaginary * imaginary
