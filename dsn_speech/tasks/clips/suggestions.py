"""The recipe that `train` chooses for clips."""

import math
from collections.abc import Collection
from dataclasses import asdict, replace
from statistics import median
from typing import Any, NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import FeatureSettings, Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.frontends.encoder.hub import layers_at
from dsn_speech.frontends.kinds import design_front_end, is_pretrained
from dsn_speech.tasks.clips.keywords.sampling import LONGEST_KEYWORD_SECONDS
from dsn_speech.tasks.clips.keywords.shipped import shipped_for

_FEW_MINUTES = 30
# With more clips than this in a typical class, those that are held out are hardly missed.
_FEW_CLIPS = 100
# Frames from end to end of a word.
_WORD_CONTEXT = [-32, -24, -16, -8, -4, 0, 4, 8, 16, 24, 32]
# A low layer of an encoder knows voices and sounds, and the top one finds words in running speech.
_HEIGHTS = (1 / 3, 1)
_PERTURBATION = {"speed": 0.15, "padding": 0.2, "noise": 0.7}
_KEEPING_THE_VOICE = {"speed": 0.03, "noise": 0.3}
_TABLES_OF_BLOCKS = ("features.", "labels.", "model.", "presets.")
_KEYS_FOR_DETECTORS = {
    "features.encoder_precision",
    "model.precision",
    "model.readout",
    "model.ridge",
}
_SECONDS_BEFORE_KEYWORD = 0.16
# Keywords get copies until there are about so many, or one each, or none if clips are very many.
_KEYWORD_COPIES_IN_ALL = 500
_TOO_MANY_TO_COPY = 10_000
# With so many clips in a typical class, a hidden layer beats the closed form.
_CLIPS_FOR_HIDDEN_LAYER = 50
_HIDDEN_LAYER = {
    "layers": 1,
    "width": 256,
    "start_scale": 1.0,
    "epochs": 6,
    "batch_size": 512,
    "update": "adamw",
    "learning_rate": 2e-3,
    "input_noise": 1.0,
    "dropout": 0.2,
    "weight_decay": 0.3,
}


class _ForKeywords(NamedTuple):
    seconds_after: float
    most_copies: int
    noise_snr: tuple[float, float]


# Seeing more after a keyword finds a few more, but answers later. The blocks on MFCCs look further
# ahead by themselves, and hear less through loud noise.
_KEYWORDS_ON_MFCCS = _ForKeywords(0.0, 6, (5.0, 35.0))
_KEYWORDS_ON_ENCODER = _ForKeywords(0.08, 4, (0.0, 25.0))


def needs_every_clip(corpus: Corpus) -> bool:
    return _clips_in_a_typical_class(corpus) <= _FEW_CLIPS


def _clips_in_a_typical_class(corpus: Corpus) -> float:
    return median(corpus.label_counts().values())


def suit_detectors(asked: Recipe, base: str | None, changed: Collection[str]) -> bool:
    """Whether there is shipped sound for the front end, and nothing asks for other blocks."""
    about_blocks = {key for key in changed if key.startswith(_TABLES_OF_BLOCKS)}
    if base is not None or about_blocks - _KEYS_FOR_DETECTORS:
        return False
    shipped = shipped_for(asked.features)
    try:
        return shipped.suits(design_front_end(_for_detectors(asked.features)))
    except DsnError:  # Another encoder may have too few layers.
        return False


def _for_detectors(asked: FeatureSettings) -> FeatureSettings:
    own = shipped_for(asked).features
    return replace(own, encoder=asked.encoder, encoder_precision=asked.encoder_precision)


def for_keywords(asked: FeatureSettings, corpus: Corpus, word_seconds: float) -> dict[str, Any]:
    """Copies are set in noise and among other speech, as a keyword is when it is searched for."""
    features = _for_detectors(asked)
    hop = features.hop_ms / 1000
    before = min(word_seconds, LONGEST_KEYWORD_SECONDS) + _SECONDS_BEFORE_KEYWORD
    own = _KEYWORDS_ON_ENCODER if is_pretrained(asked) else _KEYWORDS_ON_MFCCS
    clips = len(corpus.utterances)
    has_many = _clips_in_a_typical_class(corpus) >= _CLIPS_FOR_HIDDEN_LAYER
    copies = min(own.most_copies, max(1, round(_KEYWORD_COPIES_IN_ALL / clips)))
    return {
        "features": asdict(features),
        "labels": {"states": 1},
        "augment": {
            "copies": copies if clips < _TOO_MANY_TO_COPY else 0,
            "pauses": 0,
            "repeats": 0,
            "speed": 0.15,
            "padding": 1.0,
            "noise": 0.8,
            "noise_snr": own.noise_snr,
            "echo": 0.25,
            "talk": 0.4,
        },
        "model": {
            "fit": "detectors",
            "context": [-round(before / hop), round(own.seconds_after / hop)],
            "readout": "softmax" if has_many else "ridge",
            "ridge": 0.3,
            **_HIDDEN_LAYER,
        },
    }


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


def on_encoder(minutes: float, asked: FeatureSettings, classes: str) -> dict[str, Any]:
    """Windows are short, so that a word in a long recording sounds much as it does in a clip."""
    copies = min(3, round(10 / minutes))
    gentler = _KEEPING_THE_VOICE if classes == "other" else {}
    return {
        "features": {
            "kind": asked.kind,
            "encoder": asked.encoder,
            "encoder_layers": asked.encoder_layers or layers_at(asked.encoder, _HEIGHTS),
            "encoder_seconds": 2,
            "hop_ms": 20,
            "normalise": "peak",
        },
        "augment": {"copies": copies, "pauses": 3, "repeats": 0, **_PERTURBATION, **gentler},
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
