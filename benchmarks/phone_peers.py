"""A recipe on an encoder, beside what a user might run instead. Each prints a line."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from phone_probe import best_probe

from dsn_speech import evaluate, train
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.core.settings import CorpusSettings, Recipe
from dsn_speech.frontends.encoder.hub import DEFAULT_ENCODER
from dsn_speech.model.model import Model
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.train import choose_recipe


def report(name: str, model: Model[Any], held_out: Path) -> None:
    scores = evaluate(held_out, Classifier(model), progress=False)
    near = scores.boundaries or {}
    print(
        f"{name}, on {scores.front_end}: phone error rate {scores.phone_error_rate:.1f}; "
        f"boundaries within 10 ms {near['within_10_ms']:.1f}%, 20 ms {near['within_20_ms']:.1f}%",
        flush=True,
    )


def on_the_same_features(name: str, recipe: Recipe, corpus: Path, held_out: Path) -> None:
    """The recipe's DSN, the same layers as one block trained end to end, and a linear probe."""
    experiment = Experiment.set_up(recipe, corpus, choose_runtime())
    settings = recipe.model
    layers = sum(map(settings.block.layers_at, range(settings.stacking.blocks)))
    end_to_end = settings.changed(preset="tdnn", blocks=1, layers=(layers,))
    for title, own in (("DSN (tuned)", settings), ("TDNN", end_to_end)):
        growth = replace(experiment, recipe=replace(recipe, model=own)).train()
        model = experiment.training.finish(growth.stack(own), own.preset)
        report(f"{name}, {title}", model, held_out)
    report(f"{name}, linear probe", best_probe(experiment, model), held_out)


def train_beside_its_peers(name: str, corpus: Path, held_out: Path) -> None:
    recipe, _ = choose_recipe(corpus, CorpusSettings(), None, encoder=DEFAULT_ENCODER)
    on_the_same_features(name, recipe, corpus, held_out)
    with tempfile.TemporaryDirectory() as folder:
        for base in ("none", "english"):
            result = train(corpus, folder, base=base, overwrite=True, progress=False)
            report(f"{name}, DSN (tuned) from {base}", result.model.trained, held_out)
