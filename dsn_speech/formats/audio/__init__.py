"""Audio of any container, rate and channel count, read whole as mono blocks or else refused."""

from dsn_speech.formats.audio.folders import has_audio_suffix, is_audio, walk
from dsn_speech.formats.audio.identity import FINGERPRINT_SIZE, same_audio
from dsn_speech.formats.audio.reading import (
    NoChannelError,
    Reader,
    Waveform,
    read_samples,
    resample,
)
from dsn_speech.formats.audio.summaries import fingerprints, notes_on, probe, summarise

__all__ = [
    "FINGERPRINT_SIZE",
    "NoChannelError",
    "Reader",
    "Waveform",
    "fingerprints",
    "has_audio_suffix",
    "is_audio",
    "notes_on",
    "probe",
    "read_samples",
    "resample",
    "same_audio",
    "summarise",
    "walk",
]
