"""The front end: some layers of an encoder, with MFCCs beside them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError, require
from dsn_speech.core.features import Features
from dsn_speech.core.products import integers_are_fast
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Source
from dsn_speech.core.runtime import CPU, has_bfloat16
from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.corpora.media import AUDIO, Medium
from dsn_speech.formats.audio import Reader, Waveform, read_samples, resample
from dsn_speech.frontends.augmentation import perturb
from dsn_speech.frontends.cache import cache_key
from dsn_speech.frontends.encoder.hub import encoder_folder, full_name
from dsn_speech.frontends.encoder.live import (
    LOOKAHEAD,
    STEP,
    LiveFeatures,
    LiveTape,
    exported_live_frames,
)
from dsn_speech.frontends.encoder.network import FRAMES_A_SECOND, RATE, SAMPLES_A_FRAME
from dsn_speech.frontends.encoder.pretrained import Pretrained, read_family
from dsn_speech.frontends.encoder.tape import Tape
from dsn_speech.frontends.encoder.windows import EncodedFeatures, Encoding, exported_frames
from dsn_speech.frontends.front_end import FrontEnd, Margins, Recording, heard_in, require_finite
from dsn_speech.frontends.mel import Mel, frame_count

# Raise this whenever the same settings would give other features, so that the cache misses.
_VERSION = 2
_PREFIX = "encoder."
_FRAME_MS = 1000 / FRAMES_A_SECOND
# On a CPU, a batch's values should stay in the core's cache.
_BATCH_FRAMES = {"cpu": 256, "cuda": 8192}


@dataclass(frozen=True)
class Encoder(FrontEnd):
    """Its `reach` is that of the MFCCs. The encoder hears further, but learns nothing from it."""

    implies: ClassVar = {"features.sample_rate": RATE}
    needs: ClassVar = {"pauses": 4, "repeats": 4}
    is_pretrained: ClassVar = True

    pretrained: Pretrained
    mfcc: Mel
    device: torch.device = CPU.device

    @classmethod
    def check(cls, settings: FeatureSettings) -> None:
        if settings.sample_rate != RATE:
            raise DsnError(f"sample_rate must be {RATE} for an encoder. Audio is resampled to it.")
        if settings.hop_ms not in (_FRAME_MS / 2, _FRAME_MS):
            raise DsnError("hop_ms must be 10 or 20 for an encoder, whose frames are 20 ms apart.")
        if settings.is_live and settings.hop_ms != _FRAME_MS:
            raise DsnError("hop_ms must be 20 for an encoder with normalise = 'live'.")
        Mel.check(_of_mfcc(settings))

    @classmethod
    def design(cls, settings: FeatureSettings, progress: Progress = QUIET) -> Self:
        name = full_name(settings.encoder)
        folder = encoder_folder(name, progress)
        family = read_family(folder)
        layers = sorted(set(settings.encoder_layers)) or family.layers_at(family.best_heights)
        if layers[-1] > family.depth:
            raise DsnError(
                f"the encoder {name} has {family.depth} layers. Lower features.encoder_layers."
            )
        if settings.encoder_precision not in ("auto", "float32", *family.narrow_types):
            raise DsnError(f"the encoder {name} runs in float32. Drop features.encoder_precision.")
        return cls(
            replace(settings, encoder=name, encoder_layers=tuple(layers)),
            Pretrained.read(folder, family, layers[-1]),
            Mel.design(_of_mfcc(settings)),
        )

    @classmethod
    def restore(cls, settings: FeatureSettings, tensors: Mapping[str, Tensor]) -> Self:
        layers = list(settings.encoder_layers)
        require(bool(layers) and layers == sorted(set(layers)), "the encoder's layers do not fit")
        own = {
            name.removeprefix(_PREFIX): tensor
            for name, tensor in tensors.items()
            if name.startswith(_PREFIX)
        }
        mfcc = Mel.restore(_of_mfcc(settings), tensors)
        return cls(settings, Pretrained.restore(own, layers[-1]), mfcc)

    def tensors(self) -> dict[str, Tensor]:
        own = {_PREFIX + name: tensor for name, tensor in self.pretrained.tensors().items()}
        return self.mfcc.tensors() | own

    @property
    def portable_settings(self) -> FeatureSettings:
        place = Path(self.settings.encoder)
        return replace(self.settings, encoder=place.name) if place.is_absolute() else self.settings

    @property
    def name(self) -> str:
        layers = "+".join(map(str, self.settings.encoder_layers))
        beside = " with mfcc" if self.settings.encoder_mfcc else ""
        return f"encoder {self.portable_settings.encoder} layer {layers}{beside}"

    @property
    def width(self) -> int:
        return self._encoded_width + (self.mfcc.width if self.settings.encoder_mfcc else 0)

    @property
    def _encoded_width(self) -> int:
        return self.pretrained.family.width * len(self.settings.encoder_layers)

    @property
    def hop(self) -> float:
        return self.mfcc.hop

    @property
    def margins(self) -> Margins:
        window = round(self.settings.encoder_seconds / self.hop)
        if self.settings.is_live:
            before, after, _ = self.mfcc.margins if self.settings.encoder_mfcc else (0, 0, 0)
            return Margins(max(window, before), max(LOOKAHEAD, after), STEP)
        return self.mfcc.margins

    @classmethod
    def medium_for(cls, settings: FeatureSettings) -> Medium:
        return AUDIO

    @cached_property
    def fingerprint(self) -> str:
        settings = replace(self.settings, encoder="", encoder_precision="auto")
        weights = self.pretrained.digest, self.mfcc.fingerprint
        return cache_key(_VERSION, settings, self.precision, weights)

    @property
    def pretrained_digest(self) -> str:
        return self.pretrained.learnt_digest

    @property
    def precision(self) -> str:
        """That of the encoder's products. By default, the fastest that the device has."""
        if self.settings.encoder_precision != "auto":
            return self.settings.encoder_precision
        on_gpu = self.device.type == "cuda"
        fast = {"bfloat16": has_bfloat16(on_gpu), "int8": not on_gpu and integers_are_fast()}
        return next((own for own in self.pretrained.family.narrow_types if fast[own]), "float32")

    def to(self, device: torch.device) -> Self:
        if device == self.device:
            return self
        return replace(self, mfcc=self.mfcc.to(device), device=device)

    def in_float32(self) -> Self:
        return replace(self, settings=replace(self.settings, encoder_precision="float32"))

    def analyse(self, audio: Source | Waveform) -> Recording:
        reader = Reader(audio)
        tape = self._tape(resample(reader, reader.rate, RATE))
        mfccs = require_finite(self.mfcc(tape.blocks()).cpu(), reader.path)
        return heard_in(reader, self._pending(tape, mfccs), RATE)

    def perturbed(
        self, source: Source, settings: AugmentSettings, rng: np.random.Generator
    ) -> Features:
        samples = perturb(read_samples(source, RATE), RATE, settings, rng)
        return self._pending(self._tape([samples]), self.mfcc.varied(samples, settings, rng))

    def exportable(self) -> Callable[[Tensor], Tensor]:
        encoding = self._encoding
        frames_of = exported_live_frames if self.settings.is_live else exported_frames
        mfccs_of = self.mfcc.exportable()

        def features(samples: Tensor) -> Tensor:
            count = frame_count(samples.shape[0], SAMPLES_A_FRAME // encoding.repeats)
            frames = frames_of(encoding, samples, count)
            if not self.settings.encoder_mfcc:
                return frames
            return torch.cat([frames, mfccs_of(samples).half()], dim=1)

        return features

    def _tape(self, blocks: Iterable[np.ndarray]) -> Tape:
        return LiveTape(blocks) if self.settings.is_live else Tape(blocks)

    def _pending(self, tape: Tape, mfccs: Tensor) -> EncodedFeatures:
        beside = mfccs if self.settings.encoder_mfcc else mfccs.new_empty(len(mfccs), 0)
        kind = LiveFeatures if self.settings.is_live else EncodedFeatures
        return kind(self._encoding, tape, beside, range(len(mfccs)))

    @cached_property
    def _encoding(self) -> Encoding:
        settings = self.settings
        return Encoding(
            self.pretrained.build(settings.encoder_layers, self.device, self.precision),
            width=self._encoded_width,
            window=round(settings.encoder_seconds * FRAMES_A_SECOND),
            batch=_BATCH_FRAMES.get(self.device.type, _BATCH_FRAMES["cpu"]),
            repeats=round(_FRAME_MS / settings.hop_ms),
        )


def _of_mfcc(settings: FeatureSettings) -> FeatureSettings:
    return replace(settings, kind="mfcc", encoder="", encoder_precision="auto")
