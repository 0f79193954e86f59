"""`benchmark`: training several models on the same features, splits and state labels."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.files import real_path, require_folder, require_outside
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.presets import PRESETS
from dsn_speech.core.progress import Progress
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.core.settings import CorpusSettings, Recipe
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.training.growth import Growth
from dsn_speech.workflows import benchmark_folder, run_folder
from dsn_speech.workflows.comparison import BenchmarkResult, FinishedRun, compare_runs, swept_text
from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.options import (
    Place,
    corpus_settings,
    optional_path,
    with_keywords_checked,
)
from dsn_speech.workflows.peak_memory import PeakMemory
from dsn_speech.workflows.progress_bar import reporter
from dsn_speech.workflows.recipes import (
    Overrides,
    data_folder,
    flattened,
    load_recipe,
    recipe_as_toml,
    with_corpus_options,
)
from dsn_speech.workflows.report.page import report_details
from dsn_speech.workflows.sweeps import Sweep, Variant, checked_sweep, variants
from dsn_speech.workflows.unfinished import load_growth, save_growth

_BASELINES = ("dbn", "mlp", "tdnn")
_MOST_SEEDS = 100


@with_keywords_checked
def benchmark(
    recipe: Place,
    data: Place | None = None,
    out: Place | None = None,
    *,
    models: str | Sequence[str] = (),
    seeds: int = 1,
    sweep: Sweep | None = None,
    overrides: Overrides | None = None,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    transcripts: str = "auto",
    dictionary: Place | None = None,
    channel: int | None = None,
    encoding: str = "",
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> BenchmarkResult:
    """Compare DSNs, a DBN, an MLP and a TDNN on the same features, splits and state labels.

    Args:
        recipe, data, overrides, device, progress: As for `run`.
        out: The folder to write. Runs that are finished there are reused. By default, one in runs/.
        models: Presets, such as ["dsn", "dbn"], where "dsn" is the recipe's own. By default, all,
            or with a `sweep` the recipe's own.
        seeds: How many runs of each model to average.
        sweep: Values to try for recipe keys, such as {"model.width": [256, 512]}. Each model runs
            with every combination.
        tier, map, empty, pattern, transcripts, dictionary, channel, encoding: As for `check`.
        overwrite: Train every model again, and replace other results that are in `out`.
    """
    if not 1 <= seeds <= _MOST_SEEDS:
        raise DsnError(f"`seeds` is {seeds!r}. Give a number of runs from 1 to {_MOST_SEEDS}.")
    options = corpus_settings(
        tier=tier,
        map=map,
        empty=empty,
        pattern=pattern,
        transcripts=transcripts,
        dictionary=dictionary,
        channel=channel,
        encoding=encoding,
    )
    swept = checked_sweep(sweep)
    given = {".".join(keys): value for keys, value in flattened(overrides).items()}

    def recipe_with(changes: Overrides) -> Recipe:
        """The `changes` win over both the overrides and the options."""
        unswept = {key: value for key, value in given.items() if key not in changes}
        unset = {k: v for k, v in asdict(CorpusSettings()).items() if f"corpus.{k}" in changes}
        changed = load_recipe(recipe, {**unswept, **changes})
        return with_corpus_options(changed, replace(options, **unset))

    chosen = recipe_with({})
    place = data_folder(chosen, data)
    rows = variants(recipe_with, _presets_named(models, chosen, bool(swept)), swept)
    folder = optional_path(out, "out")
    if folder:
        require_outside(folder, place)
        require_folder(folder)
    with reporter(progress) as report:
        _check_later_front_ends(rows, report)
        set_ups = _set_ups(rows, chosen, place, device, report)
        first = next(set_ups)
        # A corpus that was moved is still the same one, and so is one edited in its place.
        corpus = [first[0].training.identity, hashlib.sha256(bytes(real_path(place))).hexdigest()]
        folder = folder or run_folder.default_folder(
            f"{chosen.name}-benchmark", place, lambda own: benchmark_folder.is_free(own, corpus)
        )
        with run_folder.locked(folder):
            benchmark_folder.claim(folder, corpus, overwrite=overwrite)
            runs: list[list[FinishedRun]] = [[] for _ in rows]
            for shared, numbers in chain([first], set_ups):
                for number in numbers:
                    row = rows[number]
                    name = row.recipe.model.preset + (f"-row{number + 1}" if swept else "")
                    if swept:
                        report.say(f"row {number + 1} of {len(rows)}: {swept_text(row.swept)}")
                    runs[number] = [
                        _finished_run(_seeded(shared, row, n, device), name, folder, overwrite)
                        for n in range(seeds)
                    ]
            result = BenchmarkResult(compare_runs(runs, [row.swept for row in rows]), folder)
            benchmark_folder.write_result(result, [own[0] for own in runs])
    return result


def _presets_named(models: str | Sequence[str], recipe: Recipe, is_sweep: bool) -> list[str]:
    text = models if isinstance(models, str) else " ".join(map(str, models))
    own = recipe.model.preset if recipe.model.preset not in _BASELINES else "tuned"
    chosen = [own if name == "dsn" else name for name in text.lower().replace(",", " ").split()]
    for name in chosen:
        if name not in PRESETS:
            raise DsnError(f"unknown model {name!r}. {suggest(name, ['dsn', *PRESETS])}")
    return list(dict.fromkeys(chosen or ([recipe.model.preset] if is_sweep else PRESETS)))


def _check_later_front_ends(rows: Sequence[Variant], progress: Progress) -> None:
    """Some mistakes show only when one is designed. The first row's is, before any training."""
    _, *later = dict.fromkeys((row.recipe.base, row.recipe.features) for row in rows)
    for base, features in later:
        if not base:
            design_front_end(features, progress)


def _set_ups(
    rows: Sequence[Variant], own: Recipe, place: Path, device: str, progress: Progress
) -> Iterator[tuple[Experiment, list[int]]]:
    """Features and targets, with the numbers of the rows that share them.

    The guard between splits follows the recipe's `own` model, or its swept version that sees
    furthest, so that all models share one split.
    """
    models = [row.recipe.model for row in rows if row.recipe.model.preset == own.model.preset]
    widest = max([own.model, *models], key=lambda model: model.reach)
    numbers_of = defaultdict(list)
    for number, row in enumerate(rows):
        numbers_of[recipe_as_toml(replace(row.recipe, model=ModelSettings()))].append(number)
    for numbers in numbers_of.values():
        recipe = replace(rows[numbers[0]].recipe, model=widest)
        runtime = choose_runtime(device, own.model.precision)
        yield Experiment.set_up(recipe, place, runtime, progress), numbers


def _seeded(shared: Experiment, row: Variant, repeat: int, device: str) -> Experiment:
    model = row.recipe.model
    recipe = replace(shared.recipe, model=model, seed=shared.recipe.seed + repeat)
    return replace(shared, recipe=recipe, runtime=choose_runtime(device, model.precision))


def _finished_run(experiment: Experiment, row: str, out: Path, overwrite: bool) -> FinishedRun:
    """Runs are filed by fingerprint, so a changed recipe neither reuses nor replaces one."""
    recipe = experiment.recipe
    device = experiment.runtime.device
    fingerprint = experiment.fingerprint()
    name = f"{row}-seed{recipe.seed}"
    stem = f"{recipe.model.preset}-seed{recipe.seed}-{fingerprint[:12]}-{device.type}"
    path, unfinished = (out / "rows" / f"{stem}.{suffix}" for suffix in ("json", "unfinished"))
    run = None if overwrite else benchmark_folder.stored_run(path)
    if run:
        experiment.progress.say(f"{name} is finished, and is reused")
    else:
        growth = None if overwrite else load_growth(unfinished, experiment.frozen, fingerprint)
        if growth and growth.has_begun:
            experiment.progress.say(f"resuming {name} {growth.place}")
        with PeakMemory(device) as peak:
            growth = experiment.train(growth, lambda g: save_growth(unfinished, g, fingerprint))
        run = _scored(experiment, growth, peak.megabytes)
        benchmark_folder.store_run(path, run)
        unfinished.unlink()
    benchmark_folder.write_hypotheses(out, name, run)
    return run


def _scored(experiment: Experiment, growth: Growth, peak_memory_mb: float) -> FinishedRun:
    _, test, record = experiment.conclude(growth)
    return FinishedRun(
        record=record,
        peak_memory_mb=peak_memory_mb,
        recipe_toml=recipe_as_toml(experiment.recipe),
        groups={name: list(count) for name, count in test.groups(test.headline).items()},
        details=report_details(test),
        hypotheses={row.id: list(row.hypothesis) for row in test.utterances},
    )
