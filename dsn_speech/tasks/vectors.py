"""The task for a plain matrix, with one row for each example: MNIST."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Prediction
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.readers.mnist import read_mnist
from dsn_speech.frontends.front_end import Recording
from dsn_speech.frontends.precomputed import NO_FRONT_END
from dsn_speech.model.model import Model
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.packing import Arrays
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.task import EvaluationRequest, PredictOptions, Task, Training, TrainingRequest
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData


class VectorTraining(Training[None]):
    front_end = NO_FRONT_END

    def __init__(self, folder: Path, runtime: Runtime, train_share: float = 1.0):
        self._folder = folder
        self._runtime = runtime
        self._sets = read_mnist(folder)
        self.notes = ["Dev is the last twelfth of the training file."]
        digest = hashlib.sha256()
        for rows, digits in self._sets.values():
            digest.update(rows.data)
            digest.update(digits.data)
        self.identity = digest.hexdigest()
        _, digits = self._sets["train"]
        self._labels = tuple(map(str, range(int(digits.max()) + 1)))
        used = max(runtime.ranks, round(train_share * len(digits)))
        train = self._frames("train", slice(runtime.rank, used, runtime.ranks))
        dev = self._frames("dev") if runtime.rank == 0 else None
        self.data = TrainingData(train, dev, len(self._labels))

    def _frames(self, split: str, part: slice = slice(None)) -> Frames:
        rows, digits = (array[part] for array in self._sets[split])
        targets = torch.tensor(digits).short()
        return Frames.of(torch.from_numpy(np.ascontiguousarray(rows)), targets=targets)

    def finish(self, network: Stack, preset: str) -> Model[None]:
        return Model("vectors", preset, self._labels, 1, network, NO_FRONT_END, None)

    def score(self, model: Model[None], split: str) -> Scores:
        rows, digits = self._sets[split]
        images = torch.from_numpy(rows)
        model.require_width(images, self._folder)
        (all_posteriors,) = model.posteriors([images], self._runtime)
        result = Scores("clip_error", {"set": split})
        for number, (digit, posteriors) in enumerate(zip(digits, all_posteriors, strict=True)):
            answer = model.labels[posteriors.argmax()]
            result.add_clip(str(number), "", str(digit), answer)
            result.confidences.append((float(posteriors.max()), answer == str(digit)))
        return result


class VectorTask(Task[None]):
    def set_up(self, request: TrainingRequest) -> VectorTraining:
        if request.base:
            raise DsnError("task = 'vectors' cannot stack on another model. Leave out `base`.")
        return VectorTraining(request.data, request.runtime, request.recipe.corpus.train_share)

    def evaluate(self, model: Model[None], request: EvaluationRequest) -> tuple[Scores, list[str]]:
        split = request.split if request.split in ("train", "dev") else "test"
        return VectorTraining(request.data, request.runtime).score(model, split), []

    def predict(
        self,
        model: Model[None],
        recordings: Sequence[Recording],
        options: PredictOptions,
        runtime: Runtime,
    ) -> list[Prediction]:
        raise DsnError("a model of vectors labels no recordings. Score it with `evaluate()`.")

    def pack_decoder(self, decoder: None) -> None:
        return None

    def unpack_decoder(self, model: Model[None], about: Any, arrays: Arrays) -> None:
        return None
