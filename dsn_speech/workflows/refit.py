"""Fitting a scored model again, with the clips that were held out to score it."""

from dataclasses import replace

from dsn_speech.networks.dsn import Stack
from dsn_speech.tasks.task import Refit
from dsn_speech.training.growth import Growth, grow
from dsn_speech.workflows.experiment import Experiment, Outcome


def fit_again(experiment: Experiment, refit: Refit, first: Growth) -> Stack:
    """As many blocks as the `first` fit kept. Every rank takes part."""
    experiment.progress.say("fitting again, with the clips that were held out")
    settings = experiment.recipe.model
    settings = settings.changed(blocks=first.depth(settings), early_stop=False)
    growth = grow(
        refit.data,
        settings,
        seed=experiment.recipe.seed,
        runtime=experiment.runtime,
        progress=experiment.progress,
        growth=Growth(experiment.frozen),
    )
    return growth.stack(settings)


def with_network(outcome: Outcome, refit: Refit, network: Stack) -> Outcome:
    """The scores, and any calibration on dev, stay those of the first fit."""
    model, test, record = outcome
    return Outcome(
        refit.finish(replace(model, network=network, trained_on=model.trained_on + refit.audio)),
        test,
        replace(record, notes=[*record.notes, refit.note]),
    )
