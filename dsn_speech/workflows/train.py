"""The recipe that `train` chooses for a corpus: sizes that suit the amount of data."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.layouts import read_corpus
from dsn_speech.corpora.recordings import extent
from dsn_speech.model.file import load_model
from dsn_speech.model.provenance import any_heard
from dsn_speech.workflows.recipes import Recipe, build_recipe

_RATE_SAMPLE = 50
# Under this many labelled minutes, stacking on the English model beats starting afresh.
_LITTLE = 30


def choose_recipe(
    place: Path, settings: CorpusSettings, base: str | None, overrides: Sequence[str] = ()
) -> tuple[Recipe, Corpus]:
    """`base` is a model to stack on, "" for none, or None to leave the choice to us."""
    asked = build_recipe(
        {"corpus": asdict(settings)},
        [o for o in overrides if o.lower().startswith(("corpus.", "features."))],
    )
    corpus = read_corpus(place, asked.corpus, asked.features)
    corpus.require_sound()
    name = place.stem if place.is_file() else place.resolve().name or "corpus"
    return build_recipe({"name": name} | _values(corpus, asked, base), overrides), corpus


def _values(corpus: Corpus, asked: Recipe, base: str | None) -> dict[str, Any]:
    minutes = sum(u.labelled_seconds for u in corpus.utterances) / 60
    some = corpus.utterances[:: -(-len(corpus.utterances) // _RATE_SAMPLE)]
    ((rate, _),) = Counter(extent(u.source, asked.features).rate for u in some).most_common(1)
    values: dict[str, Any] = {
        "description": f"Chosen by `dsn-speech train` for {minutes:.1f} labelled minutes.",
        "task": corpus.task,
        "base": base or "",
        "corpus": asdict(asked.corpus),
        "features": {"sample_rate": 16000 if rate >= 16000 else 8000},
    }
    if corpus.task == "clips":
        values["features"]["normalise"] = "peak"
        return values | _for_clips(minutes)
    if base is None and minutes < _LITTLE and rate >= 16000 and asked.features == FeatureSettings():
        # Not if it was trained on these very recordings, which would flatter the score.
        values["base"] = "" if any_heard(load_model("english"), corpus.utterances) else "english"
    return values | _for_phones(minutes)


def _for_phones(minutes: float) -> dict[str, Any]:
    """Little data needs heavy noise: a block that learns train by heart leaves the next nothing."""
    small = minutes < _LITTLE
    return {
        "model": {
            "width": 256 if minutes < 10 else 384 if small else 512,
            "blocks": 5,
            "epochs": round(min(8, max(1, math.sqrt(40 / minutes))), 1),
            "input_noise": 0.6 if small else 0.4,
            "lower_noise": 0.5 if small else 0.25,
        },
    }


def _for_clips(minutes: float) -> dict[str, Any]:
    epochs = round(min(20, max(1, math.sqrt(1800 / minutes))), 1)
    width, word = 256 if minutes < 30 else 384, [-32, -24, -16, -8, -4, 0, 4, 8, 16, 24, 32]
    baseline = {"width": width, "layers": 2, "context": word, "epochs": 2 * epochs}
    return {
        "augment": {
            "copies": min(12, round(560 / minutes)),
            "speed": 0.15,
            "padding": 0.2,
            "noise": 0.7,
        },
        "model": {
            "blocks": 3,
            "average": 2,
            "width": width,
            "epochs": epochs,
            "context": [-3, 0, 3],
            "lower_context": word,
            "lower_stride": 4,
            "input_noise": 0.6,
            "lower_noise": 0.5,
            # Each part of each word, not just the word: their order tells words apart.
            "passes": "states",
        },
        "presets": {"dbn": baseline, "mlp": baseline},
    }
