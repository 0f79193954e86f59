"""The front end that each `features.kind` names, from a recipe or from a model file."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.media import Medium
from dsn_speech.frontends.encoder.front_end import Encoder
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.mel import Mel
from dsn_speech.frontends.precomputed import NO_FRONT_END, Precomputed

_KINDS: dict[str, type[FrontEnd]] = {
    "mfcc": Mel,
    "fbank": Mel,
    "encoder": Encoder,
    "npy": Precomputed,
}
_PREFIX = "front_end."


def check_features(settings: FeatureSettings) -> None:
    _KINDS[settings.kind].check(settings)


def with_implied_kind(features: Mapping[str, Any]) -> dict[str, Any]:
    """Unchecked keys of a [features] table. An encoder's would do nothing under another kind."""
    names_encoder = any(key.startswith("encoder") for key in features)
    return {"kind": "encoder", **features} if names_encoder else dict(features)


def implied_by(features: Mapping[str, Any]) -> dict[str, Any]:
    """Other recipe keys that change when overrides set these unchecked `features`."""
    kind = str(with_implied_kind(features).get("kind")).strip().lower()
    return {"features.kind": kind, **_KINDS[kind].implies} if kind in _KINDS else {}


def needed_by(features: Mapping[str, Any]) -> dict[str, int]:
    """Defaults for [augment], given a recipe's unchecked `features`."""
    kind = _KINDS.get(str(features.get("kind")))
    return dict(kind.needs) if kind else {}


def medium_for(settings: FeatureSettings) -> Medium:
    return _KINDS[settings.kind].medium_for(settings)


def is_pretrained(settings: FeatureSettings) -> bool:
    return _KINDS[settings.kind].is_pretrained


def design_front_end(settings: FeatureSettings, progress: Progress = QUIET) -> FrontEnd:
    return _KINDS[settings.kind].design(settings, progress)


def pack_front_end(front_end: FrontEnd) -> tuple[dict[str, Any] | None, dict[str, np.ndarray]]:
    """Its settings as JSON values, and its named arrays."""
    arrays = {_PREFIX + name: tensor.cpu().numpy() for name, tensor in front_end.tensors().items()}
    return None if front_end is NO_FRONT_END else asdict(front_end.portable_settings), arrays


def unpack_front_end(
    settings: FeatureSettings | None, arrays: Mapping[str, np.ndarray]
) -> FrontEnd:
    if settings is None:
        return NO_FRONT_END
    check_features(settings)
    tensors = {
        name.removeprefix(_PREFIX): torch.from_numpy(array)
        for name, array in arrays.items()
        if name.startswith(_PREFIX)
    }
    return _KINDS[settings.kind].restore(settings, tensors)
