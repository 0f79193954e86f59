"""The first layers of a Whisper encoder (Radford et al., 2022), with no padding to 30 s.

The windows of a batch stand end to end, so no work goes on padding them to one length either.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Annotated, Any

import torch
from pydantic import TypeAdapter
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, pad, scaled_dot_product_attention

from dsn_speech.core.constraints import Between
from dsn_speech.core.errors import require
from dsn_speech.frontends.encoder.linear import Linear, linear_map
from dsn_speech.frontends.encoder.network import RATE, SAMPLES_A_FRAME, Encode, Family, Shapes, Size
from dsn_speech.frontends.spectra import power_spectrum

_FFT_SIZE = 400
_HANN = torch.hann_window(_FFT_SIZE)
_MEL_HOP = SAMPLES_A_FRAME // 2
_POSITIONS = 1500
_KERNEL = 3
_FEW_FRAMES = 128
# oneDNN keeps megabytes for each shape of product that it has seen, so rows come in round numbers.
_ROUND_ROWS = 32
# Whisper's own floor lies 80 dB under a window's peak. With the audio levelled, a fixed one does
# about the same, whatever else is in the window.
QUIETEST_POWER = 2e-7


@dataclass(frozen=True)
class _Config:
    d_model: Size
    encoder_layers: Annotated[int, Between(1, 128)]
    encoder_attention_heads: Size
    encoder_ffn_dim: Size
    num_mel_bins: Annotated[int, Between(1, 256)]


class Whisper(Family):
    model_types = ("whisper",)
    narrow_types = ("bfloat16", "int8")
    best_heights = (2 / 3, 1)

    def __init__(self, config: Mapping[str, Any]):
        self._sizes = TypeAdapter(_Config).validate_python(config)
        self.config = {"model_type": "whisper", **asdict(self._sizes)}
        self.depth = self._sizes.encoder_layers
        self.width = self._sizes.d_model
        require(self.width % self._sizes.encoder_attention_heads == 0, "its heads do not fit")

    def shapes(self, depth: int) -> Shapes:
        width = self.width
        inner = self._sizes.encoder_ffn_dim
        mels = self._sizes.num_mel_bins
        in_a_layer: Shapes = {
            "self_attn_layer_norm": (width,),
            **{f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")},
            "final_layer_norm": (width,),
            "fc1": (inner, width),
            "fc2": (width, inner),
        }
        parts: Shapes = {"conv1": (width, mels, _KERNEL), "conv2": (width, width, _KERNEL)}
        for number in range(depth):
            parts |= {f"layers.{number}.{name}": shape for name, shape in in_a_layer.items()}
        return {
            "mel": (_FFT_SIZE // 2 + 1, mels),
            "embed_positions.weight": (_POSITIONS, width),
            **{f"{name}.weight": shape for name, shape in parts.items()},
            **{f"{name}.bias": shape[:1] for name, shape in parts.items() if "k_proj" not in name},
        }

    def published_names(self, name: str) -> list[str]:
        return [prefix + name for prefix in ("model.encoder.", "encoder.", "")]

    def fixed_weights(self) -> dict[str, Tensor]:
        from librosa.filters import mel

        bank = mel(sr=RATE, n_fft=_FFT_SIZE, n_mels=self._sizes.num_mel_bins)
        return {"mel": torch.tensor(bank.T)}

    def build(self, weights: Mapping[str, Tensor], layers: Sequence[int], precision: str) -> Encode:
        return _Encoder(weights, layers, self._sizes.encoder_attention_heads, precision)


class _Encoder:
    def __init__(
        self, weights: Mapping[str, Tensor], layers: Sequence[int], heads: int, precision: str
    ):
        def convolution(name: str, precision: str) -> Linear:
            by_frame = weights[f"{name}.weight"].transpose(1, 2).flatten(1)
            return linear_map(by_frame, weights[f"{name}.bias"], precision)

        self._mel = weights["mel"]
        self._positions = weights["embed_positions.weight"]
        self._first = convolution("conv1", "float32")
        self._second = convolution("conv2", precision)
        self._layers = [_Layer(weights, n, heads, precision) for n in range(max(layers))]
        self._wanted = layers

    def __call__(self, windows: Sequence[Tensor]) -> Tensor:
        lengths = [window.shape[0] // SAMPLES_A_FRAME for window in windows]
        count = sum(lengths)
        if not torch.compiler.is_exporting() and (spare := -count % _ROUND_ROWS):
            return self([*windows, torch.zeros(spare * SAMPLES_A_FRAME)])[:count]
        spectra = [log_mel(window.to(self._mel.device), self._mel) for window in windows]
        x = gelu(self._first(_in_threes(spectra, stride=1)))
        x = gelu(self._second(_in_threes(x.split([2 * n for n in lengths]), stride=2)))
        x = x + torch.cat([self._positions[:length] for length in lengths])
        outputs = []
        for number, layer in enumerate(self._layers, start=1):
            x = layer(x, lengths)
            if number in self._wanted:
                outputs.append(x)
        return torch.cat(outputs, dim=1)


def log_mel(samples: Tensor, mel: Tensor) -> Tensor:
    """(2 x frames, mels), on Whisper's scale. Row 2t is centred on the samples of frame t."""
    before = _FFT_SIZE // 2 - _MEL_HOP
    stretches = pad(samples, (before, _FFT_SIZE // 2)).unfold(0, _FFT_SIZE, _MEL_HOP)
    power = power_spectrum(stretches * _HANN.to(samples.device), _FFT_SIZE) @ mel
    return (power.clamp_min_(QUIETEST_POWER).log10_() + 4) / 4


def _in_threes(windows: Sequence[Tensor], stride: int) -> Tensor:
    """Every `stride` rows, a row beside its two neighbours, which is what a convolution reads."""
    padded = (pad(rows, (0, 0, 1, 1)) for rows in windows)
    threes = [rows.unfold(0, _KERNEL, stride).transpose(1, 2) for rows in padded]
    return torch.cat(threes).flatten(1)


class _Layer:
    def __init__(self, weights: Mapping[str, Tensor], number: int, heads: int, precision: str):
        def pair(name: str) -> tuple[Tensor, Tensor]:
            weight = weights[f"layers.{number}.{name}.weight"]
            no_bias = weight.new_zeros(len(weight))
            return weight, weights.get(f"layers.{number}.{name}.bias", no_bias)

        projections = zip(*(pair(f"self_attn.{part}_proj") for part in "qkv"), strict=True)
        weight, bias = map(torch.cat, projections)
        self._heads = heads
        self._before_attention = pair("self_attn_layer_norm")
        self._project = linear_map(weight, bias, precision)
        self._merge = linear_map(*pair("self_attn.out_proj"), precision)
        self._before_widening = pair("final_layer_norm")
        self._widen = linear_map(*pair("fc1"), precision)
        self._narrow = linear_map(*pair("fc2"), precision)

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """`x` is (frames, width) in float32, for windows of these `lengths` end to end."""
        projected = self._project(layer_norm(x, x.shape[1:], *self._before_attention))
        x = x + self._merge(self._attend(projected, lengths))
        wide = self._widen(layer_norm(x, x.shape[1:], *self._before_widening))
        return x.add_(self._narrow(torch.ops.aten.gelu_(wide)))

    def _attend(self, projected: Tensor, lengths: Sequence[int]) -> Tensor:
        """Within each window. Neighbours of one length go together."""
        runs = [(len(list(run)), length) for length, run in groupby(lengths)]
        parts = projected.split([count * length for count, length in runs])
        attended = []
        for (count, length), part in zip(runs, parts, strict=True):
            by_head = part.view(count, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            mixed = _attention(*by_head)
            attended.append(mixed.transpose(1, 2).reshape(count * length, -1))
        return torch.cat(attended)


def _attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Each is (windows, heads, frames, values).

    In bfloat16 on an AMD core, plain products are twice as fast as torch's own kernel.
    """
    _, _, frames, size = queries.shape
    if not queries.is_cpu or queries.dtype != torch.bfloat16 or frames < _FEW_FRAMES:
        return scaled_dot_product_attention(queries, keys, values)
    spare = -frames % _ROUND_ROWS
    padded = (pad(own, (0, 0, 0, spare)).flatten(0, 1) for own in (queries, keys, values))
    attended = []
    for query, key, value in zip(*padded, strict=True):
        scores = query.mul_(size**-0.5) @ key.T
        scores[:, frames:] = -torch.inf
        attended.append(scores.softmax(dim=1) @ value)
    return torch.stack(attended)[:, :frames].view(queries.shape)
