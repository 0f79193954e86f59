"""Training time to a dev phone error rate on librispeech-phones, for the DSN and its peers.

All share the `librispeech` recipe's features, states and decoder. Each family runs its schedules to
their end, from the shortest, and the first that reaches a rate counts. The rates are 25.5%, and
the best that the DBN and the MLP reach. --models chooses the families.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from measuring import data_root
from plain_tdnn import train_plain_tdnn

from dsn_speech.cli.options import parse_overrides
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.networks.dsn import Stack
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.recipes import load_recipe

TDNN_RATE = 25.5
_SMALL = "layers=2 width=192 summary=64 batch_size=2304 weight_decay=0.05 input_noise=0.1"
# Changes to the recipe's table of each preset.
SCHEDULES = {
    "tuned": [
        f"{_SMALL} epochs=2.5",
        f"{_SMALL} epochs=4",
        "width=256 epochs=3.8",
        "width=256 epochs=4.4",
    ],
    "tdnn": ["width=256 epochs=4.7"],
    "plain": ["epochs=5.5"],
    "dbn": [""],
    "mlp": [""],
}


class Trial(NamedTuple):
    seconds: float
    error: float


def trained(shared: Experiment, family: str, schedule: str) -> tuple[Stack, float]:
    changes = parse_overrides(schedule.split())
    if family == "plain":
        return train_plain_tdnn(shared.training.data, changes["epochs"], shared.runtime)
    # No family is helped by running several times.
    recipe = load_recipe("librispeech", {"model": {"preset": family, "shifts": 1, **changes}})
    growth = replace(shared, recipe=recipe).train()
    return growth.stack(recipe.model), sum(report.seconds for report in growth.reports)


def trials(shared: Experiment, family: str) -> Iterator[Trial]:
    for schedule in SCHEDULES[family]:
        network, seconds = trained(shared, family, schedule)
        model = shared.training.finish(network, family)
        error = shared.training.score(model, "dev").summary().metrics["phone_error_rate"]
        print(f"{family} {schedule}: {error:.2f}% in {seconds:.1f} s", flush=True)
        yield Trial(seconds, error)
        if error <= TDNN_RATE:
            return


def main() -> None:
    args = data_root(__doc__, models=",".join(SCHEDULES))
    corpus = args.data / "librispeech-phones"
    shared = Experiment.set_up(load_recipe("librispeech"), corpus, choose_runtime())
    print(f"in {shared.precision}")
    results = {family: list(trials(shared, family)) for family in args.models.split(",")}
    ours = results.pop("tuned", [])
    for peer, theirs in results.items():
        rate = max(TDNN_RATE, min(trial.error for trial in theirs))
        our_time, their_time = (
            min((trial.seconds for trial in own if trial.error <= rate), default=None)
            for own in (ours, theirs)
        )
        if our_time and their_time:
            times = f"DSN {our_time:.1f} s, {peer} {their_time:.1f} s"
            print(f"to {rate:.1f}%: {times} = {their_time / our_time:.1f}x sooner")
        else:
            print(f"to {rate:.1f}%, the rate of {peer}: no trial of the DSN got there")


if __name__ == "__main__":
    main()
