"""Training variants of one recipe on shared features, and scoring them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from dsn_speech.cli.options import parse_overrides
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.tasks.summary import Summary
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.recipes import Overrides, load_recipe


@dataclass(frozen=True)
class Trial:
    dev: Summary
    seconds: float
    by_block: str
    parameters: int
    precision: str


def dev_trials(
    recipe: str, corpus: Path, variants: Iterable[str], common: Overrides
) -> Iterator[Trial]:
    """Dev results of each variant, which is written as "key=value ..." of the [model] table."""
    shared = Experiment.set_up(load_recipe(recipe, common), corpus, choose_runtime())
    for variant in variants:
        own = load_recipe(recipe, {**common, "model": parse_overrides(variant.split())})
        experiment = replace(shared, recipe=own)
        growth = experiment.train()
        model = experiment.training.finish(growth.stack(own.model), own.model.preset)
        yield Trial(
            dev=experiment.training.score(model, "dev").summary(),
            seconds=sum(report.seconds for report in growth.reports),
            by_block=", ".join(f"{report.dev_error:.1f}" for report in growth.reports),
            parameters=model.network.n_parameters,
            precision=experiment.precision,
        )
