"""One recipe on one corpus: setting it up, training it and scoring it."""

import hashlib
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

from dsn_speech import __version__
from dsn_speech.core.files import file_digest
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import HELD_OUT
from dsn_speech.core.runtime import CPU, Runtime, free_device_memory
from dsn_speech.core.settings import Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.model.file import model_path
from dsn_speech.model.model import Model
from dsn_speech.networks.block import Block
from dsn_speech.networks.probes import EveryDepth
from dsn_speech.tasks.registry import TASKS, load_model
from dsn_speech.tasks.scored_set import reading_to_remember
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.task import Training, TrainingRequest
from dsn_speech.training.growth import BlockReport, Growth, grow
from dsn_speech.training.memory import require_fit
from dsn_speech.workflows.recipes import recipe_as_toml
from dsn_speech.workflows.results import RunRecord


class Outcome(NamedTuple):
    model: Model[Any]
    test: Scores
    record: RunRecord


@dataclass(frozen=True)
class Experiment:
    """A recipe's data, ready to train on. `base` is the model that it stacks on, if any."""

    recipe: Recipe
    training: Training[Any]
    base: Model[Any] | None
    runtime: Runtime
    progress: Progress

    @classmethod
    def set_up(
        cls,
        recipe: Recipe,
        data: Path,
        runtime: Runtime = CPU,
        progress: Progress = QUIET,
        corpus: Corpus | None = None,
    ) -> "Experiment":
        """Read and check the corpus, unless it is given, and compute its features and targets."""
        base = load_model(recipe.base) if recipe.base else None
        training = TASKS[recipe.task].set_up(
            TrainingRequest(recipe, data, base, runtime, progress, corpus)
        )
        # The front end may be the base's, and has settled what the recipe left open.
        recipe = replace(recipe, features=training.front_end.settings)
        return cls(recipe, training, base, runtime, progress)

    @property
    def frozen(self) -> tuple[Block, ...]:
        sound = self.training.data.other_sound
        if sound and self.recipe.model.fits_detectors:
            return sound.blocks
        return self.base.network.blocks if self.base else ()

    @property
    def precision(self) -> str:
        """The closed form never runs in bfloat16."""
        if self.recipe.model.fit != "minibatch" and self.runtime.precision == "bfloat16":
            return "float32"
        return self.runtime.precision

    def fingerprint(self) -> str:
        """The same only for the same recipe, corpus, seed, version and arithmetic."""
        parts = (
            recipe_as_toml(replace(self.recipe, presets={})),
            self.runtime.count(int(self.training.identity[:12], 16)),
            self.recipe.base and file_digest(model_path(self.recipe.base)),
            __version__,
            self.runtime.precision,
            self.runtime.ranks,
        )
        return self.runtime.from_first(hashlib.sha256(repr(parts).encode()).hexdigest())

    def train(
        self,
        growth: Growth | None = None,
        save: Callable[[Growth], None] = lambda growth: None,
    ) -> Growth:
        data = self.training.data
        settings = self.recipe.model
        device = self.runtime.device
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
            save=save,
        )

    def conclude(self, growth: Growth) -> Outcome:
        """Finish the model on dev, and only then score it on test."""
        self.progress.begin("tuning on dev, then scoring", 4)
        model = self.training.finish(growth.stack(self.recipe.model), self.recipe.model.preset)
        model = replace(model, reading=reading_to_remember(self.recipe.corpus))
        if self.base:
            model = replace(model, trained_on=self.base.trained_on + model.trained_on)
        self.progress.step()
        dev = self.training.score(model, "dev")
        self.progress.step()
        test = self.training.score(model, "test")
        self.progress.step()
        blocks = self._with_phone_error_rates(growth, model)
        self.progress.step()
        record = RunRecord(
            **vars(test.summary()),
            preset=model.preset,
            front_end=model.front_end.name,
            descent=self.recipe.model.descent,
            notes=self.training.notes,
            recipe=self.recipe.name,
            base=self.recipe.base,
            seed=self.recipe.seed,
            train_seconds=sum(report.seconds for report in growth.reports),
            parameters=model.network.n_parameters,
            device=self.runtime.device.type,
            precision=self.precision,
            processes=self.runtime.ranks,
            blocks=blocks,
            blocks_kept=len(model.network.blocks) - len(self.frozen),
            dev=dev.summary(),
            versions={
                "dsn-speech": __version__,
                "torch": str(torch.__version__),
                "python": platform.python_version(),
            },
        )
        return Outcome(model, test, record)

    def _with_phone_error_rates(self, growth: Growth, model: Model[Any]) -> list[BlockReport]:
        stacking = self.recipe.model.stacking
        blocks = (*growth.base, *growth.blocks)
        network = EveryDepth(blocks, stacking.average, stacking.shifts, len(growth.blocks))
        rates = (self.training.phone_error_rates(model, network, name) for name in HELD_OUT)
        return [
            replace(report, dev_phone_error_rate=on_dev, phone_error_rate=on_test)
            for report, on_dev, on_test in zip(growth.reports, *rates, strict=True)
        ]


def _free_memory() -> int:
    process = psutil.Process()
    free = psutil.virtual_memory().available
    if sys.platform == "linux":  # Batch systems cap a job's memory with ulimit.
        used = process.memory_info()
        for limit, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) > 0:
                free = min(free, cap - size)
    return free
