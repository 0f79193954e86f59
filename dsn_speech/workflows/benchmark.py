"""`benchmark`: training several models on the same features, splits and state labels."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.files import (
    real_path,
    require_folder,
    require_outside,
    sweep,
    write_bytes,
    write_json,
    write_text,
)
from dsn_speech.core.model_settings import PRESETS
from dsn_speech.core.progress import Progress
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.core.settings import Recipe
from dsn_speech.formats.text import one_line
from dsn_speech.model.file import validated
from dsn_speech.workflows import run_folder
from dsn_speech.workflows.comparison import BenchmarkResult, FinishedRun, compare_runs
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
    load_recipe,
    recipe_as_toml,
    with_corpus_options,
)
from dsn_speech.workflows.report.page import benchmark_report, report_details
from dsn_speech.workflows.report.plots import error_against_time

_FILES = (
    "benchmark.json",
    "benchmark.md",
    "benchmark.csv",
    "benchmark.tex",
    "benchmark.png",
    "report.html",
)
_CORPUS = ".corpus"
_MOST_SEEDS = 100


@with_keywords_checked
def benchmark(
    recipe: Place,
    data: Place | None = None,
    out: Place | None = None,
    *,
    models: str | Sequence[str] = (),
    seeds: int = 1,
    overrides: Overrides | None = None,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    channel: int | None = None,
    encoding: str = "",
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> BenchmarkResult:
    """Compare DSNs, a DBN and an MLP on the same features, splits and state labels.

    Args:
        recipe, data, overrides, device, progress: As for `run`.
        out: The folder to write. Runs that are finished there are reused. By default, one in runs/.
        models: Presets, such as ["dsn", "dbn"], where "dsn" is the recipe's own. By default, all.
        seeds: How many runs of each model to average.
        tier, map, empty, pattern, channel, encoding: As for `check`.
        overwrite: Train every model again, and replace other results that are in `out`.
    """
    if not 1 <= seeds <= _MOST_SEEDS:
        raise DsnError(f"`seeds` is {seeds!r}. Give a number of runs from 1 to {_MOST_SEEDS}.")
    options = corpus_settings(
        tier=tier, map=map, empty=empty, pattern=pattern, channel=channel, encoding=encoding
    )
    chosen = with_corpus_options(load_recipe(recipe, overrides), options)
    place = data_folder(chosen, data)
    presets = _presets_named(models, chosen)
    folder = optional_path(out, "out")
    if folder:
        require_outside(folder, place)
        require_folder(folder)
    with reporter(progress) as report:
        # The guard between splits follows the recipe's own model, so all models share one split.
        runtime = choose_runtime(device, chosen.model.precision)
        shared = Experiment.set_up(chosen, place, runtime, report)
        # A corpus that was moved is still the same one, and so is one edited in its place.
        corpus = [shared.training.identity, hashlib.sha256(bytes(real_path(place))).hexdigest()]
        folder = folder or run_folder.default_folder(
            f"{chosen.name}-benchmark", place, lambda folder: _is_free(folder, corpus)
        )
        with run_folder.locked(folder):
            _claim(folder, corpus, overwrite=overwrite)
            runs = {
                name: [
                    _finished_run(_variant(shared, name, n, device), folder, reuse=not overwrite)
                    for n in range(seeds)
                ]
                for name in presets
            }
            result = BenchmarkResult(compare_runs(runs), folder)
            _write(result, [own[0] for own in runs.values()])
    return result


def _presets_named(models: str | Sequence[str], recipe: Recipe) -> list[str]:
    text = models if isinstance(models, str) else " ".join(map(str, models))
    own = recipe.model.preset if recipe.model.preset not in ("dbn", "mlp") else "tuned"
    chosen = [own if name == "dsn" else name for name in text.lower().replace(",", " ").split()]
    for name in chosen:
        if name not in PRESETS:
            raise DsnError(f"unknown model {name!r}. {suggest(name, ['dsn', *PRESETS])}")
    return list(dict.fromkeys(chosen or PRESETS))


def _variant(shared: Experiment, preset: str, repeat: int, device: str) -> Experiment:
    recipe = replace(shared.recipe.using(preset), presets={}, seed=shared.recipe.seed + repeat)
    return replace(shared, recipe=recipe, runtime=choose_runtime(device, recipe.model.precision))


def _claim(folder: Path, corpus: Sequence[str], *, overwrite: bool) -> None:
    if not _is_free(folder, corpus):
        if not overwrite:
            raise DsnError(
                "holds results that are not of a benchmark on this corpus. "
                "Choose another `out`, or pass `overwrite=True`.",
                folder,
            )
        for stale in (*(folder / name for name in _FILES), *folder.glob("hypotheses/*-seed*.txt")):
            stale.unlink(missing_ok=True)
    write_text(folder / _CORPUS, "\n".join(corpus))
    sweep(folder / "rows")
    sweep(folder / "hypotheses")


def _is_free(folder: Path, corpus: Sequence[str]) -> bool:
    """Whether a folder holds no results, or only those of a benchmark on this corpus."""
    if (folder / _CORPUS).is_file():
        return bool(set((folder / _CORPUS).read_text(errors="replace").split()) & set(corpus))
    return not any((folder / name).exists() for name in _FILES)


def _finished_run(experiment: Experiment, out: Path, *, reuse: bool) -> FinishedRun:
    """Runs are filed by fingerprint, so a changed recipe neither reuses nor replaces one."""
    name = f"{experiment.recipe.model.preset}-seed{experiment.recipe.seed}"
    device = experiment.runtime.device
    path = out / "rows" / f"{name}-{experiment.fingerprint()[:12]}-{device.type}.json"
    run = _stored_run(path) if reuse else None
    if run:
        experiment.progress.say(f"{name} is finished, and is reused")
    else:
        with PeakMemory(device) as peak:
            growth = experiment.train()
        _, test, record = experiment.conclude(growth)
        run = FinishedRun(
            record=record,
            peak_memory_mb=peak.megabytes,
            recipe_toml=recipe_as_toml(experiment.recipe),
            groups={name: list(count) for name, count in test.groups(test.headline).items()},
            details=report_details(test),
            hypotheses={row.id: list(row.hypothesis) for row in test.utterances},
        )
        write_json(path, vars(run) | {"record": record.as_dict()})
    lines = (
        " ".join(one_line(word, "_") for word in (key, *said)) + "\n"
        for key, said in run.hypotheses.items()
    )
    write_text(out / "hypotheses" / f"{name}.txt", "".join(lines))
    return run


def _stored_run(path: Path) -> FinishedRun | None:
    try:
        return validated(FinishedRun, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def _write(result: BenchmarkResult, first_runs: Sequence[FinishedRun]) -> None:
    out = result.folder
    picture = error_against_time(result.rows)
    write_text(out / "benchmark.md", f"{result.formatted('pipe')}\n\n{result.caption()}\n")
    write_text(out / "benchmark.csv", result.csv())
    write_text(out / "benchmark.tex", result.formatted("latex").replace("±", r"$\pm$") + "\n")
    write_bytes(out / "benchmark.png", picture)
    write_text(out / "report.html", benchmark_report(result, first_runs, picture))
    write_json(out / "benchmark.json", [row.as_dict() for row in result.rows])
