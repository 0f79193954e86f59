"""A run, from a recipe and a corpus to a run folder."""

import hashlib
import platform
import sys
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import psutil
import torch

from dsn_speech import __version__
from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import require_outside, write_json, write_text
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.runtime import CPU, Runtime, free_device_memory
from dsn_speech.corpora.corpus import Corpus, file_digest
from dsn_speech.corpora.layouts import read_corpus
from dsn_speech.corpora.survey import headlines, prepare
from dsn_speech.frontends.mel import FrontEnd
from dsn_speech.model.file import load_model, model_path, save_model
from dsn_speech.model.model import Model
from dsn_speech.model.provenance import any_heard
from dsn_speech.networks.block import Block
from dsn_speech.tasks.clips import ClipTask, background_clips
from dsn_speech.tasks.phones import PhoneTask
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.task import Speech, Task
from dsn_speech.tasks.vectors import VectorTask
from dsn_speech.training.growth import Growth, grow
from dsn_speech.training.memory import require_fit
from dsn_speech.workflows import run_folder
from dsn_speech.workflows.recipes import Recipe
from dsn_speech.workflows.report.page import run_report


@dataclass(frozen=True)
class Experiment:
    """A recipe's data, ready to train on. `base` is the model that it stacks on, if any."""

    recipe: Recipe
    task: Task
    base: Model | None
    runtime: Runtime
    progress: Progress

    @property
    def frozen(self) -> tuple[Block, ...]:
        return self.base.network.blocks if self.base else ()

    def fingerprint(self) -> str:
        """The same only for the same recipe, corpus, seed, version and arithmetic."""
        audio = self.runtime.count(int(self.task.identity[:12], 16))
        base = self.recipe.base and file_digest(model_path(self.recipe.base))
        parts = (
            replace(self.recipe, presets={}).to_toml(),
            audio,
            base,
            __version__,
            self.runtime.precision,
            self.runtime.ranks,
        )
        return self.runtime.from_first(hashlib.sha256(repr(parts).encode()).hexdigest())

    def train(self, growth: Growth | None = None, **options: Any) -> Growth:
        data, settings, device = self.task.data, self.recipe.model, self.runtime.device
        free = _free_memory() if device.type == "cpu" else free_device_memory(device)
        require_fit(settings, data.train.features.rows.shape[1], data.n_labels, data.states, free)
        self.progress.say(f"training preset {settings.preset} on {device.type} in {self.precision}")
        return grow(
            data,
            settings,
            seed=self.recipe.seed,
            runtime=self.runtime,
            progress=self.progress,
            growth=growth or Growth(self.frozen),
            **options,
        )

    @property
    def precision(self) -> str:
        """The closed form never runs in bfloat16."""
        return (
            self.runtime.precision.replace("bfloat16", "float32")
            if self.recipe.model.fit == "full-batch"
            else self.runtime.precision
        )

    def conclude(self, growth: Growth) -> tuple[Model, Scores, dict[str, Any]]:
        """Finish the model on dev, and only then score it on test."""
        self.progress.begin("tuning on dev, then scoring", 3)
        model = self.task.finish(growth.stack(self.recipe.model), self.recipe.model.preset)
        reading = {key: getattr(self.recipe.corpus, key) for key in ("tier", "pattern", "empty")}
        if self.recipe.corpus.channel:
            reading["channel"] = str(self.recipe.corpus.channel)
        model = replace(model, reading=reading)
        if self.base:
            model = replace(model, heard=self.base.heard + model.heard)
        self.progress.step()
        dev = self.task.score(model, "dev")
        self.progress.step()
        test = self.task.score(model, "test")
        results = test.summary() | {
            "recipe": self.recipe.name,
            "preset": model.preset,
            "base": self.recipe.base,
            "seed": self.recipe.seed,
            "train_seconds": sum(report.seconds for report in growth.reports),
            "parameters": model.network.n_parameters,
            "device": self.runtime.device.type,
            "precision": self.precision,
            "processes": self.runtime.ranks,
            "blocks": [asdict(report) for report in growth.reports],
            "blocks_kept": len(model.network.blocks) - len(self.frozen),
            "dev": dev.summary(),
            "notes": self.task.notes,
            "versions": {
                "dsn-speech": __version__,
                "torch": torch.__version__,
                "python": platform.python_version(),
            },
        }
        return model, test, results


def _free_memory() -> int:
    process, free = psutil.Process(), psutil.virtual_memory().available
    if sys.platform == "linux":  # Batch systems cap a job's memory with ulimit.
        used = process.memory_info()
        for limit, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) > 0:
                free = min(free, cap - size)
    return free


def set_up(
    recipe: Recipe,
    data: Path,
    runtime: Runtime = CPU,
    progress: Progress = QUIET,
    corpus: Corpus | None = None,
) -> Experiment:
    """Read and check the corpus, unless it is given, and compute its features and targets."""
    if recipe.task == "vectors":
        return Experiment(
            recipe, VectorTask(data, runtime, recipe.corpus.train_share), None, runtime, progress
        )
    base = load_model(recipe.base) if recipe.base else None
    if base and base.front_end is None:
        raise DsnError(
            "was not trained on audio, so nothing can be stacked on it. Give another.", recipe.base
        )
    front_end = base.front_end if base and base.front_end else FrontEnd.design(recipe.features)
    recipe = replace(recipe, features=front_end.settings)
    corpus = corpus or read_corpus(data, recipe.corpus, recipe.features, recipe.task)
    reach = recipe.model.reach + (
        base.network.reach + base.network.blocks[-1].stride if base else 0
    )
    # The deltas and the window add a few frames to what the stack can see.
    prepare(corpus, recipe.corpus, guard=(reach + 10) * recipe.features.hop)
    if base:
        corpus.notes.append(f"Stacked on the frozen blocks of {recipe.base}.")
    if base and any_heard(base, corpus.split("test")):
        corpus.notes.append(
            "The base model was trained on part of the test set, which flatters the score."
        )
    for line in headlines(corpus):
        progress.say(line)
    extra = background_clips(corpus, recipe.corpus.background) if recipe.task == "clips" else []
    speech = Speech.load(corpus, recipe, front_end, runtime, progress, extra)
    task: Task = ClipTask(speech) if recipe.task == "clips" else PhoneTask(speech, progress)
    return Experiment(recipe, task, base, runtime, progress)


def run(
    recipe: Recipe,
    data: Path,
    out: Path | None,
    runtime: Runtime = CPU,
    progress: Progress = QUIET,
    *,
    overwrite: bool = False,
    corpus: Corpus | None = None,
) -> tuple[Path, dict[str, Any]] | None:
    """Train, score and write a run folder. Returns it and its results, on the first rank only."""
    first = runtime.rank == 0
    if out and first:
        require_outside(out, data)
        run_folder.require_no_results(out, overwrite=overwrite)
    experiment = set_up(recipe, data, runtime, progress, corpus)
    fingerprint = experiment.fingerprint()
    folder = out or Path()
    if first and not out:
        folder = run_folder.default_folder(
            recipe.name, data, lambda f: overwrite or run_folder.is_free(f, fingerprint)
        )
    with run_folder.locked(folder) if first else nullcontext():
        growth = Growth(experiment.frozen)
        if first:
            # Another run may have finished here while this one read its corpus.
            run_folder.require_no_results(folder, overwrite=overwrite)
            growth = run_folder.load_growth(
                folder, experiment.frozen, fingerprint, overwrite=overwrite
            )
        growth = run_folder.share_growth(growth, runtime)
        if growth.blocks:
            progress.say(f"resuming {folder} after block {len(growth.blocks)}")
        if not first:
            experiment.train(growth)
            return None
        growth = experiment.train(
            growth, on_block=lambda g: run_folder.save_growth(folder, g, fingerprint)
        )
        model, test, results = experiment.conclude(growth)
        page = run_report(results, test, experiment.recipe.to_toml())
        save_model(model, folder / run_folder.MODEL)
        write_text(folder / run_folder.RECIPE, experiment.recipe.to_toml())
        write_text(folder / run_folder.REPORT, page)
        write_json(folder / run_folder.RESULTS, results)
        (folder / run_folder.UNFINISHED).unlink()
    return folder, results
