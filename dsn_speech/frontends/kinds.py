"""The front end that each `features.kind` names, from a recipe or from a model file."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.media import Medium
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.mel import Mel
from dsn_speech.frontends.precomputed import NO_FRONT_END, Precomputed

_KINDS: dict[str, type[FrontEnd]] = {"mfcc": Mel, "fbank": Mel, "npy": Precomputed}
_PREFIX = "front_end."


def check_features(settings: FeatureSettings) -> None:
    _KINDS[settings.kind].check(settings)


def implied_by_kind(kind: object) -> Mapping[str, Any]:
    """Other recipe keys that change when an override sets `features.kind`, which is unchecked."""
    front_end = _KINDS.get(str(kind).strip().lower())
    return front_end.implies if front_end else {}


def medium_for(settings: FeatureSettings) -> Medium:
    return _KINDS[settings.kind].medium_for(settings)


def design_front_end(settings: FeatureSettings) -> FrontEnd:
    return _KINDS[settings.kind].design(settings)


def pack_front_end(front_end: FrontEnd) -> tuple[dict[str, Any] | None, dict[str, np.ndarray]]:
    """Its settings as JSON values, and its named arrays."""
    arrays = {_PREFIX + name: tensor.cpu().numpy() for name, tensor in front_end.tensors().items()}
    return None if front_end is NO_FRONT_END else asdict(front_end.settings), arrays


def unpack_front_end(
    settings: FeatureSettings | None, arrays: Mapping[str, np.ndarray]
) -> FrontEnd:
    if settings is None:
        return NO_FRONT_END
    check_features(settings)
    tensors = {
        name.removeprefix(_PREFIX): torch.from_numpy(array).float()
        for name, array in arrays.items()
        if name.startswith(_PREFIX)
    }
    return _KINDS[settings.kind].restore(settings, tensors)
