"""The model file: one safetensors file with JSON metadata. docs/formats.md specifies it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from dsn_speech.core import limits
from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import write_bytes
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.formats.audio import FINGERPRINT_SIZE
from dsn_speech.frontends.mel import FrontEnd
from dsn_speech.model.model import Heard, Model
from dsn_speech.networks.packing import Arrays, pack_blocks, require, unpack_blocks
from dsn_speech.networks.stack import Stack

FORMAT_VERSION = 1
ENGLISH = Path(__file__).parents[1] / "data" / "english.safetensors"
_KEY = "dsn_speech"
_DECODER_ARRAYS = ("log_priors", "log_bigram", "calibration")


def save_model(model: Model, path: Path, *, half: bool = False) -> None:
    """`half` stores the layers as float16, in half the space."""
    arrays: Arrays = {"heard": model.heard.spans}
    if model.heard.samples is not None:
        arrays["heard_samples"] = model.heard.samples
    about: dict[str, Any] = {
        "task": model.task,
        "preset": model.preset,
        "labels": model.labels,
        "states": model.states,
        "fold": dict(model.fold),
        "label_map": dict(model.label_map),
        "reading": dict(model.reading),
        "network": pack_blocks(model.network.blocks, "network", arrays),
        "aligner": model.aligner and pack_blocks(model.aligner.blocks, "aligner", arrays),
        "front_end": model.front_end and asdict(model.front_end.settings),
        "decoder": model.decoder and asdict(model.decoder),
    }
    if model.network.average > 1:
        about["average"] = model.network.average
    if model.front_end:
        arrays["front_end.mel"] = model.front_end.mel.cpu().numpy()
        arrays["front_end.dct"] = model.front_end.dct.cpu().numpy()
    if isinstance(model.decoder, PhoneDecoder):
        arrays |= {f"decoder.{name}": about["decoder"].pop(name) for name in _DECODER_ARRAYS}
    if half:
        arrays |= {k: v.astype(np.float16) for k, v in arrays.items() if ".layers." in k}
    write_arrays(path, arrays, about)


def write_arrays(path: Path, arrays: Arrays, about: Mapping[str, Any]) -> None:
    # safetensors writes an array's memory as it lies, which scrambles any but C order.
    ordered = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **about})}
    write_bytes(path, safetensors.numpy.save(ordered, metadata))


def read_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    if not path.is_file():
        raise DsnError("no such model file. Give a run folder or its model.safetensors.", path)
    if path.stat().st_size > limits.MODEL_FILE_BYTES:
        raise DsnError(
            f"is over the limit of {limits.MODEL_FILE_BYTES >> 30} GB for a model. Check the path.",
            path,
        )
    try:
        with safetensors.safe_open(path, "np") as file:
            about = json.loads(file.metadata()[_KEY])
            later = about["format_version"] > FORMAT_VERSION
            arrays = {} if later else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError):
        raise DsnError("is not a dsn-speech model, or is cut short. Copy it again.", path) from None
    if later:
        cause = f"is in model format {about['format_version']}, which is later than this release."
        raise DsnError(f"{cause} Upgrade dsn-speech.", path)
    return arrays, about


def model_path(place: str | Path | None) -> Path:
    """A model file, or a run folder's. None or "english" is the ready English model."""
    path = ENGLISH if place is None or place == "english" else Path(place)
    return path / "model.safetensors" if path.is_dir() else path


def load_model(place: str | Path | None = None) -> Model:
    path = model_path(place)
    arrays, about = read_arrays(path)
    try:
        return _unpack_model(arrays, about)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise DsnError(f"is a damaged model ({error}). Copy or train it again.", path) from None


def _unpack_model(arrays: Arrays, about: dict[str, Any]) -> Model:
    require(all(np.isfinite(array).all() for array in arrays.values()), "values are not finite")
    task, labels, states = about["task"], tuple(map(str, about["labels"])), int(about["states"])
    network = Stack(
        unpack_blocks(about["network"], "network", arrays), int(about.get("average", 1))
    )
    require(1 <= network.average <= len(network.blocks), "no such blocks to average")
    aligner = (
        Stack(unpack_blocks(about["aligner"], "aligner", arrays)) if about["aligner"] else None
    )
    outputs, inputs = len(labels) * states, len(network.blocks[0].views[0].mean)
    answering = (*network.blocks[-network.average :], (aligner or network).blocks[-1])
    require(
        all(block.n_outputs == outputs for block in answering),
        "labels do not fit",
    )
    require(
        task in ("phones", "clips", "vectors") and len(labels) <= limits.CLASSES + 2, "unknown task"
    )
    front_end, decoder = None, None
    if task != "vectors":
        settings = FeatureSettings(**about["front_end"])
        mel, dct = (
            torch.from_numpy(arrays[f"front_end.{name}"]).float() for name in ("mel", "dct")
        )
        shapes = mel.shape, dct.shape[1] * (settings.deltas + 1)
        require(
            settings.kind == "npy" or shapes == ((settings.fft_size // 2 + 1, len(dct)), inputs),
            "front end does not fit",
        )
        front_end, decoder = (
            FrontEnd(settings, mel, dct),
            _unpack_decoder(task, about["decoder"], arrays, len(labels), outputs),
        )
    fold, label_map, reading = (
        {str(k): str(v) for k, v in about[name].items()}
        for name in ("fold", "label_map", "reading")
    )
    require(reading.get("channel", "1").isdecimal(), "no such channel")
    spans, samples = arrays["heard"].reshape(-1, 3), arrays.get("heard_samples")
    heard = Heard(spans, None if samples is None else samples.reshape(len(spans), FINGERPRINT_SIZE))
    return Model(
        task,
        str(about["preset"]),
        labels,
        states,
        network,
        front_end,
        decoder,
        fold,
        label_map,
        reading,
        aligner,
        heard,
    )


def _unpack_decoder(
    task: str, about: dict[str, Any], arrays: Arrays, labels: int, outputs: int
) -> PhoneDecoder | ClipDecoder:
    if task == "clips":
        offset, slope = map(float, about["presence"])
        counts = [int(about[name]) for name in ("quiet", "other", "word_frames", "clip_frames")]
        require(
            min(counts) >= 0 and max(counts[:2]) < labels and counts[2] < 1 << 23,
            "decoder does not fit",
        )
        rejects = tuple(map(int, about["rejects"]))
        return ClipDecoder(
            counts[0],
            counts[1],
            rejects,
            counts[2],
            counts[3],
            float(about["sharpness"]),
            float(about["other_bias"]),
            (offset, slope),
        )
    priors, bigram, calibration = (arrays[f"decoder.{name}"] for name in _DECODER_ARRAYS)
    require(
        (priors.shape, bigram.shape, calibration.shape) == ((outputs,), (labels, labels), (4,)),
        "decoder does not fit",
    )
    return PhoneDecoder(priors, bigram, calibration, **{k: float(v) for k, v in about.items()})
