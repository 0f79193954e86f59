"""The first layers of wav2vec 2.0, XLS-R, HuBERT or WavLM, which `transformers` runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import TypeAdapter
from torch import Tensor
from torch.nn.functional import layer_norm, pad

from dsn_speech.core.constraints import Between
from dsn_speech.core.errors import DsnError, require
from dsn_speech.frontends.encoder.network import SAMPLES_A_FRAME, Encode, Family, Shapes, Size

_CLASSES = {"wav2vec2": "Wav2Vec2Model", "hubert": "HubertModel", "wavlm": "WavLMModel"}
# Checkpoints from before torch's parametrizations have the second spelling.
_WEIGHT_NORM = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}
_MOST_CONVOLUTIONS = 16

_Activation = Literal["gelu", "gelu_new", "relu", "selu", "silu"]


@dataclass(frozen=True)
class _Config:
    """`transformers` sees no other key, since some of them make it fetch and run code."""

    model_type: str
    hidden_size: Size
    num_hidden_layers: Annotated[int, Between(1, 128)]
    num_attention_heads: Size
    intermediate_size: Size
    conv_dim: tuple[Size, ...]
    conv_stride: tuple[Size, ...]
    conv_kernel: tuple[Annotated[int, Between(1, 64)], ...]
    num_conv_pos_embeddings: Size = 128
    num_conv_pos_embedding_groups: Size = 16
    hidden_act: _Activation = "gelu"
    feat_extract_activation: _Activation = "gelu"
    feat_extract_norm: Literal["group", "layer"] = "group"
    layer_norm_eps: Annotated[float, Between(0, 1)] = 1e-5
    conv_bias: bool = False
    do_stable_layer_norm: bool = False
    feat_proj_layer_norm: bool = True
    conv_pos_batch_norm: bool = False
    num_buckets: Annotated[int, Between(4, 1 << 16)] = 320
    max_bucket_distance: Size = 800


class Wav2Vec(Family):
    model_types = tuple(_CLASSES)
    best_heights = (1 / 3, 1 / 2)

    def __init__(self, config: Mapping[str, Any]):
        self._sizes = sizes = TypeAdapter(_Config).validate_python(config)
        self.config = asdict(sizes)
        self.depth = sizes.num_hidden_layers
        self.width = sizes.hidden_size
        count = len(sizes.conv_dim)
        require(
            len(sizes.conv_stride) == len(sizes.conv_kernel) == count <= _MOST_CONVOLUTIONS,
            "its convolutions do not fit",
        )
        require(math.prod(sizes.conv_stride) == SAMPLES_A_FRAME, "its frames are not 20 ms apart")

    def shapes(self, depth: int) -> Shapes:
        weights = self._empty_model(depth).state_dict()
        return {name: tuple(weight.shape) for name, weight in weights.items()}

    def published_names(self, name: str) -> list[str]:
        spellings = [name, *(name.replace(new, old) for new, old in _WEIGHT_NORM.items())]
        return [prefix + own for prefix in ("", f"{self._sizes.model_type}.") for own in spellings]

    def build(self, weights: Mapping[str, Tensor], layers: Sequence[int], precision: str) -> Encode:
        model = self._empty_model(max(layers))
        model.load_state_dict(weights, assign=True)
        device = model.device
        spare = max(0, self._samples_seen() - SAMPLES_A_FRAME)

        @torch.no_grad()
        def encode(windows: Sequence[Tensor]) -> Tensor:
            outputs = []
            for window in windows:  # One by one, since some of these models hear padding.
                samples = layer_norm(window.to(device), window.shape, eps=1e-7)
                samples = pad(samples, (spare // 2, spare - spare // 2))
                states = model(samples[None], output_hidden_states=True).hidden_states
                outputs.append(torch.cat([states[layer][0] for layer in layers], dim=1))
            return torch.cat(outputs)

        return encode

    def _empty_model(self, depth: int) -> Any:
        try:
            import transformers
        except ImportError:
            raise DsnError(
                f"a {self._sizes.model_type} encoder needs transformers. In the clone of "
                'dsn-speech, run pip install ".[wav2vec]".'
            ) from None
        architecture = getattr(transformers, _CLASSES[self._sizes.model_type])
        keys = self.config | {"num_hidden_layers": depth, "mask_time_prob": 0.0}
        del keys["model_type"]
        with torch.device("meta"):
            model = architecture(architecture.config_class(**keys))
        if self._sizes.do_stable_layer_norm:  # It belongs after the last of all the layers.
            model.encoder.layer_norm = torch.nn.Identity()
        return model.eval()

    def _samples_seen(self) -> int:
        """By the convolutions, for one frame."""
        seen = 1
        pairs = zip(self._sizes.conv_kernel, self._sizes.conv_stride, strict=True)
        for kernel, stride in reversed(list(pairs)):
            seen = (seen - 1) * stride + kernel
        return seen
