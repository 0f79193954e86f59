"""Training several models on the same features, splits and state labels, and comparing them."""

import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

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
from dsn_speech.core.progress import Progress
from dsn_speech.core.runtime import Runtime, choose_runtime
from dsn_speech.core.settings import PRESETS
from dsn_speech.formats.text import one_line
from dsn_speech.tasks.scoring import METRICS, interval
from dsn_speech.workflows import run_folder
from dsn_speech.workflows.experiment import Experiment, set_up
from dsn_speech.workflows.recipes import Recipe
from dsn_speech.workflows.report import plots, tables
from dsn_speech.workflows.report.page import benchmark_report, details

_FILES = (
    "benchmark.json",
    "benchmark.md",
    "benchmark.csv",
    "benchmark.tex",
    "benchmark.png",
    "report.html",
)
_CORPUS = ".corpus"
_BASELINE = "dbn"

Row = dict[str, Any]


def presets_named(names: str, recipe: Recipe) -> list[str]:
    """From a list such as "dsn,dbn,mlp". "dsn" is the recipe's own DSN."""
    own = recipe.model.preset if recipe.model.preset not in ("dbn", "mlp") else "tuned"
    chosen = [own if name == "dsn" else name for name in names.lower().replace(",", " ").split()]
    for name in chosen:
        if name not in PRESETS:
            raise DsnError(f"unknown model {name!r}. {suggest(name, ['dsn', *PRESETS])}")
    return list(dict.fromkeys(chosen or PRESETS))


def benchmark(
    recipe: Recipe,
    data: Path,
    out: Path | None,
    presets: Sequence[str],
    seeds: int,
    device: str,
    progress: Progress,
    *,
    overwrite: bool = False,
) -> tuple[Path, list[Row]]:
    """The folder, and a row for each preset, averaged over `seeds`.

    Finished runs in the folder are reused, unless `overwrite` is set.
    """
    if out:
        require_outside(out, data)
        require_folder(out)
    # The guard between splits follows the recipe's own model, so that all models share one split.
    shared = set_up(recipe, data, choose_runtime(device, recipe.model.precision), progress)
    # A corpus that was moved is still the same one, and so is one that was edited in its place.
    corpus = [shared.task.identity, hashlib.sha256(bytes(real_path(data))).hexdigest()]
    out = out or run_folder.default_folder(
        f"{recipe.name}-benchmark", data, lambda folder: _is_free(folder, corpus)
    )
    with run_folder.locked(out):
        if not _is_free(out, corpus):
            if not overwrite:
                raise DsnError(
                    "holds results that are not of a benchmark on this corpus. "
                    "Choose another --out, or pass --overwrite.",
                    out,
                )
            for stale in (*(out / name for name in _FILES), *out.glob("hypotheses/*-seed*.txt")):
                stale.unlink(missing_ok=True)
        write_text(out / _CORPUS, "\n".join(corpus))
        sweep(out / "rows")
        sweep(out / "hypotheses")
        runs = {}
        for name in presets:
            own = replace(shared.recipe, model=recipe.using(name).model, presets={})
            runtime = choose_runtime(device, own.model.precision)
            runs[name] = [
                _finished_run(
                    replace(shared, recipe=replace(own, seed=recipe.seed + n), runtime=runtime),
                    out,
                    reuse=not overwrite,
                )
                for n in range(seeds)
            ]
        rows = [_row(name, own_runs, runs.get(_BASELINE)) for name, own_runs in runs.items()]
        _write(out, rows, {name: own_runs[0] for name, own_runs in runs.items()})
    return out, rows


def _is_free(folder: Path, corpus: Sequence[str]) -> bool:
    """Whether a folder holds no results, or only those of a benchmark on this corpus."""
    if (folder / _CORPUS).is_file():
        return bool(set((folder / _CORPUS).read_text(errors="replace").split()) & set(corpus))
    return not any((folder / name).exists() for name in _FILES)


def _finished_run(experiment: Experiment, out: Path, *, reuse: bool) -> Row:
    """Runs are filed by fingerprint, so a changed recipe neither reuses nor replaces one."""
    name = f"{experiment.recipe.model.preset}-seed{experiment.recipe.seed}"
    path = (
        out
        / "rows"
        / f"{name}-{experiment.fingerprint()[:12]}-{experiment.runtime.device.type}.json"
    )
    run = _stored_run(path) if reuse else None
    if run:
        experiment.progress.say(f"{name} is finished, and is reused")
    else:
        with _peak_memory(experiment.runtime) as peak:
            growth = experiment.train()
        _, test, results = experiment.conclude(growth)
        run = results | {
            "peak_memory_mb": peak[0] / 1e6,
            "recipe_toml": experiment.recipe.to_toml(),
            "groups": test.by_speaker(test.metrics[-1]),
            "details": details(test),
            "hypotheses": {row.id: row.hypothesis for row in test.utterances},
        }
        write_json(path, run)
    lines = (
        " ".join(one_line(word, "_") for word in (key, *said)) + "\n"
        for key, said in run["hypotheses"].items()
    )
    write_text(out / "hypotheses" / f"{name}.txt", "".join(lines))
    return run


def _stored_run(path: Path) -> Row | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


@contextmanager
def _peak_memory(runtime: Runtime) -> Iterator[list[int]]:
    """The most memory that the process held (or torch, on a GPU) while the block ran, in bytes."""
    peak, done, process = [0], threading.Event(), psutil.Process()

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], process.memory_info().rss)
            if done.wait(0.1):
                return

    if runtime.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(runtime.device)
        yield peak
        peak[0] = torch.cuda.max_memory_allocated(runtime.device)
        return
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def _row(name: str, runs: list[Row], baseline: list[Row] | None) -> Row:
    metrics = [metric for metric in METRICS if metric in runs[0]]
    row: Row = {"model": name, "seeds": len(runs)}
    for key in (*metrics, "train_seconds"):
        values = [run[key] for run in runs]
        row |= {
            key: float(np.mean(values)),
            f"{key}_sd": float(np.std(values, ddof=1)) if len(runs) > 1 else None,
        }
    row["dev"] = {
        metric: float(np.mean([run["dev"][metric] for run in runs])) for metric in metrics
    }
    row |= {key: max(run[key] for run in runs) for key in ("peak_memory_mb", "parameters")}
    row |= {
        key: runs[0][key]
        for key in ("base", "device", "precision", *tables.ABOUT_SET)
        if key in runs[0]
    }
    row["difference_from_dbn"] = row["difference_interval"] = None
    if baseline and name != _BASELINE:
        row["difference_from_dbn"] = row[metrics[-1]] - float(
            np.mean([run[metrics[-1]] for run in baseline])
        )
        row["difference_interval"] = interval(_mean_groups(runs), minus=_mean_groups(baseline))
    return row


def _mean_groups(runs: list[Row]) -> dict[str, Any]:
    return {
        name: np.mean([run["groups"][name] for run in runs], axis=0) for name in runs[0]["groups"]
    }


def _write(out: Path, rows: list[Row], first_runs: dict[str, Row]) -> None:
    table, picture = tables.benchmark_table(rows), plots.error_against_time(rows)
    write_text(
        out / "benchmark.md", tables.markdown(table) + "\n" + tables.benchmark_caption(rows) + "\n"
    )
    write_text(out / "benchmark.csv", tables.benchmark_csv(rows))
    write_text(out / "benchmark.tex", tables.latex(table))
    write_bytes(out / "benchmark.png", picture)
    write_text(out / "report.html", benchmark_report(rows, first_runs, picture))
    write_json(out / "benchmark.json", rows)
