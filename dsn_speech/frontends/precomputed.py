"""Front ends for models whose input was computed elsewhere."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Source
from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.corpora.media import FeatureFiles, Medium
from dsn_speech.formats.audio import Waveform
from dsn_speech.formats.matrices import read_matrix
from dsn_speech.frontends.front_end import FrontEnd, Recording, require_finite


class Precomputed(FrontEnd):
    """Reads each recording's features from a .npy file."""

    implies: ClassVar = {"augment.copies": 0, "augment.pauses": 0, "augment.repeats": 0}

    @classmethod
    def check(cls, settings: FeatureSettings) -> None:
        """Any hop and rate will do, and the other keys are not read."""

    @classmethod
    def design(cls, settings: FeatureSettings, progress: Progress = QUIET) -> Self:
        return cls(settings)

    @classmethod
    def restore(cls, settings: FeatureSettings, tensors: Mapping[str, Tensor]) -> Self:
        return cls(settings)

    def tensors(self) -> dict[str, Tensor]:
        # Model format 1 has these two whatever the front end.
        return {"mel": torch.empty(0, 0), "dct": torch.empty(0, 0)}

    @property
    def width(self) -> None:
        return None

    @property
    def hop(self) -> float:
        return self.settings.hop_ms / 1000

    @classmethod
    def medium_for(cls, settings: FeatureSettings) -> Medium:
        return FeatureFiles(settings.sample_rate, cls(settings).hop)

    @property
    def fingerprint(self) -> None:
        return None

    def analyse(self, audio: Source | Waveform) -> Recording:
        if not isinstance(audio, Source):
            raise DsnError("this model reads its own features, not audio. Give it a .npy file.")
        features = torch.from_numpy(np.array(read_matrix(audio.path), np.float32, order="C"))
        require_finite(features, audio.path)
        return Recording(str(audio.path), features, len(features) * self.hop)

    def perturbed(
        self, source: Source, settings: AugmentSettings, rng: np.random.Generator
    ) -> Tensor:
        raise DsnError("your own features cannot be perturbed. Set augment.copies = 0.")

    def exportable(self) -> Callable[[Tensor], Tensor]:
        raise DsnError(
            "the model was trained on your own features or vectors, so it cannot take samples. "
            "Export one that was trained on audio."
        )


class NoFrontEnd(Precomputed):
    """That of a model of plain vectors, which reads no recording of any kind."""

    @property
    def name(self) -> str:
        return "none"

    def tensors(self) -> dict[str, Tensor]:
        return {}

    @classmethod
    def medium_for(cls, settings: FeatureSettings) -> Medium:
        raise _not_trained_on_audio()

    def analyse(self, audio: Source | Waveform) -> Recording:
        raise _not_trained_on_audio()


NO_FRONT_END = NoFrontEnd(FeatureSettings())


def _not_trained_on_audio() -> DsnError:
    return DsnError(
        "the model was trained on a matrix, not on audio. Give another, or score it with "
        "`evaluate()`."
    )
