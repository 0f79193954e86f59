"""A model as arrays and JSON values, and back again, checked. docs/formats.md specifies the file.

Each task packs its own decoder, so `dsn_speech.tasks.registry` is what saves and loads a model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from dsn_speech.core import limits
from dsn_speech.core.constraints import Between, NotEmpty
from dsn_speech.core.errors import DsnError, require
from dsn_speech.core.records import BACKGROUND_CLASSES
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.formats.audio import FINGERPRINT_SIZE
from dsn_speech.frontends.kinds import pack_front_end, unpack_front_end
from dsn_speech.model.container import Packed, read_packed
from dsn_speech.model.model import Model
from dsn_speech.model.provenance import TrainingAudio
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.packing import Arrays, BlockDescription, pack_blocks, unpack_blocks

ENGLISH = Path(__file__).parents[1] / "data" / "english.safetensors"

Description = TypeVar("Description")
# From a model that lacks only its decoder, the decoder's JSON values, and the file's arrays.
UnpackDecoder = Callable[[Model[None], Any, Arrays], Any]


@dataclass(frozen=True)
class _ModelDescription:
    task: str
    preset: str
    labels: Annotated[tuple[str, ...], NotEmpty()]
    states: Annotated[int, Between(1, 8)]
    fold: dict[str, str]
    label_map: dict[str, str]
    reading: dict[str, str]
    network: Annotated[tuple[BlockDescription, ...], NotEmpty()]
    aligner: tuple[BlockDescription, ...] | None
    front_end: FeatureSettings | None
    decoder: Any
    average: int = 1
    shifts: Annotated[int, Between(1, 6)] = 1


def model_path(place: str | Path | None) -> Path:
    """A model file, or a run folder's. None or "english" is the ready English model."""
    path = ENGLISH if place is None or place == "english" else Path(place)
    if not path.is_dir():
        return path
    file = path / "model.safetensors"
    if (path / "config.json").is_file() and not (path / "recipe.toml").exists():
        raise DsnError("is not a run folder. If it is an encoder, give it to `train()`.", path)
    if not file.exists() and (path / "unfinished.safetensors").exists():
        raise DsnError("holds an unfinished run. Repeat its command to finish it.", path)
    return file


def pack_model(model: Model[Any], decoder: Packed | None) -> Packed:
    network, arrays = pack_blocks(model.network.blocks, "network")
    aligner, aligner_arrays = pack_blocks(model.aligner.blocks if model.aligner else (), "aligner")
    front_end, front_end_arrays = pack_front_end(model.front_end)
    arrays |= aligner_arrays | front_end_arrays | (decoder.arrays if decoder else {})
    arrays["heard"] = model.trained_on.spans
    if model.trained_on.fingerprints is not None:
        arrays["heard_samples"] = model.trained_on.fingerprints
    about: dict[str, Any] = {
        "task": model.task,
        "preset": model.preset,
        "labels": model.labels,
        "states": model.states,
        "fold": dict(model.fold),
        "label_map": dict(model.label_map),
        "reading": dict(model.reading),
        "network": network,
        "aligner": aligner or None,
        "front_end": front_end,
        "decoder": decoder.about if decoder else None,
    }
    if model.network.average > 1:
        about["average"] = model.network.average
    if model.network.shifts > 1:
        about["shifts"] = model.network.shifts
    return Packed(arrays, about)


def read_model(place: str | Path | None, unpack_decoder: UnpackDecoder) -> Model[Any]:
    path = model_path(place)
    packed = read_packed(path)
    try:
        return unpack_model(packed, unpack_decoder)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise DsnError(f"is a damaged model ({error}). Copy or train it again.", path) from None


def unpack_model(packed: Packed, unpack_decoder: UnpackDecoder) -> Model[Any]:
    arrays = packed.arrays
    require(all(np.isfinite(array).all() for array in arrays.values()), "values are not finite")
    about = validated(_ModelDescription, packed.about)
    aligner = Stack(unpack_blocks(about.aligner, "aligner", arrays)) if about.aligner else None
    spans = arrays["heard"].reshape(-1, 3)
    fingerprints = arrays.get("heard_samples")
    if fingerprints is not None:
        fingerprints = fingerprints.reshape(len(spans), FINGERPRINT_SIZE)
    model = Model(
        task=about.task,
        preset=about.preset,
        labels=about.labels,
        states=about.states,
        network=Stack(unpack_blocks(about.network, "network", arrays), about.average, about.shifts),
        front_end=unpack_front_end(about.front_end, arrays),
        decoder=None,
        fold=about.fold,
        label_map=about.label_map,
        reading=about.reading,
        aligner=aligner,
        trained_on=TrainingAudio(spans, fingerprints),
    )
    _check_parts_fit(model)
    return replace(model, decoder=unpack_decoder(model, about.decoder, arrays))


def validated(kind: type[Description], values: Any) -> Description:
    """JSON `values` as the dataclass `kind`. Raises a ValueError that names the first fault."""
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _check_parts_fit(model: Model[None]) -> None:
    network = model.network
    require(1 <= network.average <= len(network.blocks), "no such blocks to average")
    answering = (*network.blocks[-network.average :], (model.aligner or network).blocks[-1])
    outputs = len(model.labels) * model.states
    require(all(block.n_outputs == outputs for block in answering), "labels do not fit")
    require(len(model.labels) <= limits.CLASSES + len(BACKGROUND_CLASSES), "too many labels")
    require(model.front_end.width in (None, network.n_inputs), "front end does not fit")
    require(model.reading.get("channel", "1").isdecimal(), "no such channel")
