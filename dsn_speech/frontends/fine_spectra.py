"""Log-mel spectra with short windows and a short hop, in which a boundary can be placed exactly."""

import math

from torch import Tensor

from dsn_speech.core.records import Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.formats.audio import Reader, Waveform, resample
from dsn_speech.frontends.mel import Mel, joined, speech_level

FINE = FeatureSettings(kind="fbank", window_ms=10, hop_ms=2.5, mels=16, deltas=0, normalise="none")
FINE_HOP = FINE.hop_ms / 1000
_FRAMES_AT_ONCE = 8192
_FLOOR = 50 * math.log(10) / 10


def fine_spectra(audio: Source | Waveform, filters: Mel) -> Tensor:
    """(frames, bands) about the level of the speech, in float16 since there are so many."""
    reader = Reader(audio)
    powers = filters.power_in_parts(resample(reader, reader.rate, FINE.sample_rate))
    spectra = joined(power.add_(1e-20).log_().half() for power in powers)
    energies = (part.float().exp_().mean(dim=1).log_() for part in spectra.split(_FRAMES_AT_ONCE))
    level = speech_level(joined(energies))
    for part in spectra.split(_FRAMES_AT_ONCE):
        part.copy_((part.float() - level).exp_().add_(math.exp(-_FLOOR)).log_())
    return spectra
