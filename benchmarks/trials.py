"""Training variants of one recipe on shared features, and scoring them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsn_speech.core.runtime import choose_runtime
from dsn_speech.workflows.experiment import set_up
from dsn_speech.workflows.recipes import load_recipe


def dev_trials(
    recipe: str, corpus: Path, variants: Iterable[str], common: str = ""
) -> Iterator[dict[str, Any]]:
    """Dev results of each variant, which is written as "key=value ..." of the [model] table."""
    shared = set_up(load_recipe(recipe, common.split()), corpus, choose_runtime())
    for variant in variants:
        own = load_recipe(
            recipe, [*common.split(), *(f"model.{change}" for change in variant.split())]
        )
        experiment = replace(shared, recipe=own)
        growth = experiment.train()
        model = experiment.task.finish(growth.stack(own.model), own.model.preset)
        yield experiment.task.score(model, "dev").summary() | {
            "seconds": sum(report.seconds for report in growth.reports),
            "by_block": ", ".join(f"{report.dev_error:.1f}" for report in growth.reports),
            "parameters": model.network.n_parameters,
            "precision": experiment.precision,
        }
