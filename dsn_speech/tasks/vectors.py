"""Training on a plain matrix, one row for each example: MNIST."""

import hashlib
from pathlib import Path

import numpy as np
import torch

from dsn_speech.core.errors import DsnError
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.idx import read_mnist
from dsn_speech.model.model import Model
from dsn_speech.networks.stack import Stack
from dsn_speech.tasks.scoring import Scored, Scores
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import Data


class VectorTask:
    def __init__(self, folder: Path, runtime: Runtime, train_share: float = 1.0):
        self.folder, self.sets, self.runtime = folder, read_mnist(folder), runtime
        self.notes = ["Dev is the last twelfth of the training file."]
        digest = hashlib.sha256()
        for rows, digits in self.sets.values():
            digest.update(rows.data)
            digest.update(digits.data)
        self.identity = digest.hexdigest()
        self.labels = tuple(map(str, range(int(self.sets["train"][1].max()) + 1)))
        used = max(runtime.ranks, round(train_share * len(self.sets["train"][1])))
        train = self._frames("train", slice(runtime.rank, used, runtime.ranks))
        self.data = Data(
            train, self._frames("dev") if runtime.rank == 0 else None, len(self.labels)
        )

    def _frames(self, split: str, part: slice = slice(None)) -> Frames:
        rows, digits = (array[part] for array in self.sets[split])
        return Frames.of(
            torch.from_numpy(np.ascontiguousarray(rows)), targets=torch.tensor(digits).short()
        )

    def finish(self, network: Stack, preset: str) -> Model:
        return Model("vectors", preset, self.labels, 1, network)

    def score(self, model: Model, split: str) -> Scores:
        frames = self._frames(split)
        if frames.features.rows.shape[1] != len(model.network.blocks[0].views[0].mean):
            raise DsnError(
                "has images of another size than the model's. Give the same kind.", self.folder
            )
        best = model.network.log_posteriors(frames, self.runtime).exp().max(dim=1)
        result = Scores({"set": split})
        rows = zip(
            self.sets[split][1].tolist(), best.indices.tolist(), best.values.tolist(), strict=True
        )
        for number, (digit, guess, probability) in enumerate(rows):
            truth, answer = str(digit), model.labels[guess]
            result.utterances.append(
                Scored(str(number), "", {"clip_error": (int(truth != answer), 1)}, (answer,))
            )
            result.confusions[truth, answer] += 1
            result.confidences.append((probability, truth == answer))
        return result
