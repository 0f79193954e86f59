"""The recipe that `train` chooses for clips."""

import math
from statistics import median
from typing import Any

from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.frontends.encoder.hub import layers_at

_FEW_MINUTES = 30
# With more clips than this in a typical class, those that are held out are hardly missed.
_FEW_CLIPS = 100
# Frames from end to end of a word.
_WORD_CONTEXT = [-32, -24, -16, -8, -4, 0, 4, 8, 16, 24, 32]
# A low layer of an encoder knows voices and sounds, and the top one finds words in running speech.
_HEIGHTS = (1 / 3, 1)
_PERTURBATION = {"speed": 0.15, "padding": 0.2, "noise": 0.7}


def needs_every_clip(corpus: Corpus) -> bool:
    return median(corpus.label_counts().values()) <= _FEW_CLIPS


def on_spectra(minutes: float, rate: int) -> dict[str, Any]:
    epochs = round(min(20, max(1, math.sqrt(1800 / minutes))), 1)
    width = 256 if minutes < _FEW_MINUTES else 384
    baseline = {"width": width, "layers": 2, "context": _WORD_CONTEXT, "epochs": 2 * epochs}
    return {
        "features": {"sample_rate": rate, "normalise": "peak"},
        "augment": {"copies": min(12, round(560 / minutes)), **_PERTURBATION},
        "model": {
            "layers": 2,
            "width": 128 if minutes < _FEW_MINUTES else 192,
            "summary": 64,
            "stride": 4,
            "spacing": [1, 2, 4],
            "epochs": 4 * epochs,
            "input_noise": 0.5,
            "weight_decay": 0.3,
        },
        "presets": {"dbn": baseline, "mlp": baseline},
    }


def on_encoder(minutes: float, asked: FeatureSettings) -> dict[str, Any]:
    """Windows are short, so that a word in a long recording sounds much as it does in a clip."""
    copies = min(3, round(10 / minutes))
    return {
        "features": {
            "kind": asked.kind,
            "encoder": asked.encoder,
            "encoder_layers": asked.encoder_layers or layers_at(asked.encoder, _HEIGHTS),
            "encoder_seconds": 2,
            "hop_ms": 20,
            "normalise": "peak",
        },
        "augment": {"copies": copies, "pauses": 3, "repeats": 0, **_PERTURBATION},
        "model": {
            "blocks": 2,
            "layers": 1,
            "stride": 2,
            "context": [0],
            "spacing": [2, 4],
            "chunk": 96,
            "batch_size": 768,
            "epochs": round(min(30, max(1, 35 / minutes**0.4)), 1),
            "input_noise": 0.6,
            "weight_decay": 1.0 if minutes < _FEW_MINUTES else 0.3,
        },
    }
