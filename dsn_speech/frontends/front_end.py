"""What every front end has. Nothing outside this folder asks which one it holds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.features import Features
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Source
from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.corpora.media import Medium
from dsn_speech.formats.audio import Reader, Waveform


@dataclass(frozen=True)
class Recording:
    """One recording's `features`, as (frames, values) on the CPU. An array's `name` is empty."""

    name: str
    features: Features
    duration: float
    notes: tuple[str, ...] = ()


class Margins(NamedTuple):
    """For sound that is still arriving: its frames are computed `step` at a time, with so many
    frames of sound `before` and `after` them.

    With normalise = "live", they are then those of the whole recording. Otherwise they are near.
    """

    before: int
    after: int
    step: int


@dataclass(frozen=True)
class FrontEnd(ABC):
    """Frame t of its features covers t to t + 1 times `hop` seconds."""

    # At most so many frames to either side of its own go into a frame, normalisation aside.
    reach: ClassVar[int] = 10
    # Recipe keys that change with it, where it replaces the one that a recipe was written for.
    implies: ClassVar[Mapping[str, Any]] = {}
    # Keys of [augment] that a model on it needs, unless a recipe gives them.
    needs: ClassVar[Mapping[str, int]] = {}
    # Whether its features were learnt from other speech, so that a model has less left to learn.
    is_pretrained: ClassVar[bool] = False

    settings: FeatureSettings

    @classmethod
    @abstractmethod
    def check(cls, settings: FeatureSettings) -> None:
        """Raise a DsnError, which starts with the key at fault, if the settings cannot work."""

    @classmethod
    @abstractmethod
    def design(cls, settings: FeatureSettings, progress: Progress = QUIET) -> Self:
        """A new one, for training."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: FeatureSettings, tensors: Mapping[str, Tensor]) -> Self:
        """The one that gave these `tensors`. Raises KeyError or ValueError if they do not fit."""

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """What a model file holds, so that a later library cannot change a model's features."""

    @property
    def portable_settings(self) -> FeatureSettings:
        """For a model file, which should name no folder of the machine that made it."""
        return self.settings

    @property
    def name(self) -> str:
        """As tables of results give it."""
        return self.settings.kind

    @property
    @abstractmethod
    def width(self) -> int | None:
        """Values a frame, or None if each recording's file decides."""

    @property
    @abstractmethod
    def hop(self) -> float:
        """Seconds between frames."""

    @property
    def margins(self) -> Margins:
        """Unless a front end knows better: enough to find the level of a word."""
        return Margins(*(math.ceil(seconds / self.hop) for seconds in (1.0, 0.6, 0.4)))

    @classmethod
    @abstractmethod
    def medium_for(cls, settings: FeatureSettings) -> Medium:
        """The kind of file that it reads, which is known before it is designed."""

    @property
    def medium(self) -> Medium:
        return self.medium_for(self.settings)

    @property
    @abstractmethod
    def fingerprint(self) -> str | None:
        """Equal only for front ends that give the same features. With None, none are cached."""

    @property
    def pretrained_digest(self) -> str:
        """Of the weights that it learnt elsewhere, if it has any."""
        return ""

    def to(self, device: torch.device) -> Self:
        return self

    def in_float32(self) -> Self:
        """With no narrower products, so that its features do not follow the hardware."""
        return self

    @abstractmethod
    def analyse(self, audio: Source | Waveform) -> Recording: ...

    @abstractmethod
    def perturbed(
        self, source: Source, settings: AugmentSettings, rng: np.random.Generator
    ) -> Features:
        """(frames, values) of a perturbed copy, whose timing is what `draw_timing` gives."""

    @abstractmethod
    def exportable(self) -> Callable[[Tensor], Tensor]:
        """For torch.export to trace: from mono samples at its rate to the features of `analyse`.

        It must be on the CPU, and `in_float32`.
        """


def heard_in(reader: Reader, features: Features, rate: int) -> Recording:
    """After all of the `reader` has been read, by a front end that works at `rate`."""
    notes = list(reader.notes)
    if reader.rate < 0.9 * rate:
        notes.append(
            f"the band is narrow ({reader.rate} Hz audio, a {rate} Hz model), so expect more "
            "errors, unless it was trained on such audio"
        )
    return Recording(str(reader.path or ""), features, reader.duration, tuple(notes))


def require_finite(features: Tensor, path: Path | None) -> Tensor:
    if not features.isfinite().all():
        raise DsnError("holds NaN, infinite or huge values. Write it again.", path)
    return features
