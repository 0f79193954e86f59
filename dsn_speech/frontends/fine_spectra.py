"""Log-mel spectra with short windows and a short hop, in which a boundary can be placed exactly."""

import math

import torch
from torch import Tensor

from dsn_speech.core.records import Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.formats.audio import Reader, Waveform, resample
from dsn_speech.frontends.mel import Mel, speech_level

FINE = FeatureSettings(kind="fbank", window_ms=10, hop_ms=2.5, mels=16, deltas=0, normalise="none")
FINE_HOP = FINE.hop_ms / 1000
_FRAMES_AT_ONCE = 8192
_FLOOR = 50 * math.log(10) / 10


def fine_spectra(audio: Source | Waveform, filters: Mel) -> Tensor:
    """(frames, bands) about the level of the speech, in float16 since there are so many."""
    reader = Reader(audio)
    values = bytearray()
    energies = bytearray()
    for power in filters.power_in_parts(resample(reader, reader.rate, FINE.sample_rate)):
        power += 1e-20
        energies += power.mean(dim=1).log().numpy().data
        values += power.log_().half().numpy().data
    level = speech_level(torch.frombuffer(energies, dtype=torch.float32))
    spectra = torch.frombuffer(values, dtype=torch.float16).view(-1, FINE.mels)
    for part in spectra.split(_FRAMES_AT_ONCE):
        part.copy_((part.float() - level).exp_().add_(math.exp(-_FLOOR)).log_())
    return spectra
