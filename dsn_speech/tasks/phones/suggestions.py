"""The recipe that `train` chooses for phones. The less speech, the smaller and more perturbed."""

from typing import Any

from dsn_speech.core.settings import FeatureSettings

# Under this many labelled minutes a corpus is small. MFCCs are then stacked on the English model.
FEW_MINUTES = 30
_VERY_FEW_MINUTES = 10
_SMALL_CORPUS = {"layers": 2, "stride": 2, "spacing": [1, 2, 3], "lower_noise": 0.5}


def on_spectra(minutes: float, rate: int) -> dict[str, Any]:
    is_small = minutes < FEW_MINUTES
    sizes: dict[str, Any]
    if minutes < _VERY_FEW_MINUTES:
        sizes = {"width": 128, "summary": 64, "input_noise": 0.6, "weight_decay": 0.5}
    elif is_small:
        sizes = {"width": 192, "summary": 80, "input_noise": 0.5, "weight_decay": 0.3}
    else:
        sizes = {"input_noise": 0.25}
    if is_small:
        sizes |= _SMALL_CORPUS
    copies = min(6, round(400 / minutes), max(2, round(60 / minutes)))
    return {
        "features": {"sample_rate": rate},
        "augment": {"copies": copies, "voice": 0.1 if is_small else 0.25},
        "model": {"epochs": round(min(40, max(1, 50 / minutes**0.4)), 1), **sizes},
    }


def on_encoder(minutes: float, asked: FeatureSettings) -> dict[str, Any]:
    """Each of an encoder's frames has its context in it already, so a block reads just one.

    The first block soon fits so few labels, and leaves little for another to learn. So it has
    most of the layers.
    """
    is_small = minutes < FEW_MINUTES
    more_scenes = min(round(minutes / 20), 50)
    return {
        "features": {"kind": asked.kind, "encoder": asked.encoder},
        "augment": {"copies": 0, "pauses": 3 + more_scenes, "repeats": 4 + more_scenes},
        "model": {
            "blocks": 2,
            "layers": [4, 1],
            "width": [256, 96],
            "summary": 160,
            "stride": 2,
            "context": [0],
            "input_every": 4,
            "spacing": [1, 2, 4],
            "readout_context": [0],
            "start_scale": 0.6,
            "update": "adamw",
            "learning_rate": 0.003,
            "chunk": 192,
            "batch_size": 768 if is_small else 1536,
            "epochs": round(min(24, max(1, 40 / minutes**0.4)), 1),
            "input_noise": 0.9 if is_small else 0.5,
            "weight_decay": 0.5 if is_small else 0.2,
        },
    }
