"""An encoder's first layers, read from a published checkpoint or from one of our model files."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors
import torch
from pydantic import ValidationError
from torch import Tensor

from dsn_speech.core.errors import DsnError, require
from dsn_speech.frontends.encoder.network import Encode, Family
from dsn_speech.frontends.encoder.wav2vec import Wav2Vec
from dsn_speech.frontends.encoder.whisper import Whisper

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
_FAMILIES: dict[str, type[Family]] = {
    name: family for family in (Whisper, Wav2Vec) for name in family.model_types
}


@dataclass(frozen=True)
class Pretrained:
    """`weights` are in float16, as a model file holds them, so that saving changes nothing."""

    family: Family
    depth: int
    weights: Mapping[str, Tensor]

    def __post_init__(self) -> None:
        require(self.depth <= self.family.depth, "the encoder has too few layers")
        for name, shape in self.family.shapes(self.depth).items():
            require(self.weights[name].shape == shape, f"{name} does not fit the config")

    @classmethod
    def read(cls, folder: Path, family: Family, depth: int) -> "Pretrained":
        """Only the weights of the first `depth` layers are read."""
        try:
            weights = family.fixed_weights()
            with safetensors.safe_open(folder / WEIGHTS, "pt") as file:
                published = set(file.keys())
                for name in family.shapes(depth).keys() - weights.keys():
                    found = published.intersection(family.published_names(name))
                    require(bool(found), f"it lacks {name}")
                    weights[name] = file.get_tensor(min(found))
            narrow = {name: weight.half().contiguous() for name, weight in weights.items()}
            require(all(w.isfinite().all() for w in narrow.values()), "values are not finite")
            return cls(family, depth, narrow)
        except DsnError:
            raise
        except (safetensors.SafetensorError, ValueError) as error:
            raise DsnError(
                f"is damaged, or is not the encoder that {CONFIG} describes ({error}). "
                "Delete it, and fetch it again.",
                folder / WEIGHTS,
            ) from None

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], depth: int) -> "Pretrained":
        family = _family(json.loads(tensors[CONFIG].numpy().tobytes()))
        return cls(family, depth, {name: tensors[name] for name in family.shapes(depth)})

    def build(self, layers: Sequence[int], device: torch.device, precision: str) -> Encode:
        weights = {name: own.to(device, torch.float32) for name, own in self.weights.items()}
        return self.family.build(weights, layers, precision)

    def tensors(self) -> dict[str, Tensor]:
        text = bytearray(json.dumps(self.family.config).encode())
        return {CONFIG: torch.frombuffer(text, dtype=torch.uint8), **self.weights}

    @cached_property
    def digest(self) -> str:
        return _digest(self.tensors())

    @cached_property
    def learnt_digest(self) -> str:
        """Without the weights that follow from the config, whose last bits a library may change."""
        return _digest({name: own for name, own in self.weights.items() if name.endswith("weight")})


def _digest(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(tensors.items()):
        digest.update(tensor.numpy().data)
    return digest.hexdigest()


def read_family(folder: Path) -> Family:
    path = folder / CONFIG
    try:
        return _family(json.loads(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise DsnError(
            f"is not the config of an encoder that can be used ({error}). "
            "Give a Whisper, wav2vec 2.0, XLS-R, HuBERT or WavLM model.",
            path,
            getattr(error, "lineno", None),
        ) from None


def _family(config: Any) -> Family:
    model_type = str(config.get("model_type")) if isinstance(config, dict) else None
    if model_type not in _FAMILIES:
        raise ValueError(f"its model_type is {model_type}")
    try:
        return _FAMILIES[model_type](config)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['loc'][0]}: {first['msg']}") from None
