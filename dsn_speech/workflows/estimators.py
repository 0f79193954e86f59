"""scikit-learn estimators for any feature matrix."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dsn_speech.core.errors import DsnError
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.core.settings import ModelSettings
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import Data, grow
from dsn_speech.workflows.recipes import build_recipe

# Without `epochs`, a block sees at least this many rows, however small the set.
_FEWEST_ROWS_SEEN = 30_000


class _StackClassifier(ClassifierMixin, BaseEstimator):
    """Rows are independent, unless `lengths` says which consecutive rows form each sequence."""

    def fit(self, X: ArrayLike, y: ArrayLike, lengths: Sequence[int] | None = None) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        self.uses_context_ = lengths is not None
        settings = self._settings(len(rows))
        data = Data(_frames(rows, lengths, torch.from_numpy(targets)), None, len(self.classes_))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        growth = grow(
            data, settings, seed=seed, runtime=choose_runtime(self.device, settings.precision)
        )
        self.stack_ = growth.stack(settings)
        return self

    def _settings(self, count: int) -> ModelSettings:
        given = {
            k: v
            for k, v in self.get_params().items()
            if v is not None and k not in ("random_state", "device", "options")
        }
        values = {k: np.asarray(v).tolist() for k, v in given.items()} | (self.options or {})
        settings = build_recipe({"model": values}).model
        if "epochs" not in values:
            settings = replace(
                settings, epochs=(max(4 * settings.epochs[-1], _FEWEST_ROWS_SEEN / count),)
            )
        if not self.uses_context_:
            settings = replace(settings, context=(0,), lower_context=(0,), lower_stride=1)
        return settings

    def predict_log_proba(self, X: ArrayLike, lengths: Sequence[int] | None = None) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, reset=False)
        if self.uses_context_ and lengths is None:
            raise DsnError(
                "this model was fitted with `lengths`, so it needs them to predict. Pass them."
            )
        scores = self.stack_.log_posteriors(_frames(rows, lengths), choose_runtime(self.device))
        return scores.double().log_softmax(dim=1).numpy()

    def predict_proba(self, X: ArrayLike, lengths: Sequence[int] | None = None) -> np.ndarray:
        return np.exp(self.predict_log_proba(X, lengths))

    def predict(self, X: ArrayLike, lengths: Sequence[int] | None = None) -> np.ndarray:
        best = self.predict_log_proba(X, lengths).argmax(axis=1)
        return self.classes_[best]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        lengths: Sequence[int] | None = None,
    ) -> float:
        return float(accuracy_score(y, self.predict(X, lengths), sample_weight=sample_weight))


def _frames(
    rows: np.ndarray, lengths: Sequence[int] | None, targets: torch.Tensor | None = None
) -> Frames:
    if lengths is not None:
        lengths = [int(length) for length in lengths]
        if sum(lengths) != len(rows) or min(lengths) < 1:
            raise DsnError(
                f"`lengths` must be positive and sum to the {len(rows)} rows of X, "
                f"not to {sum(lengths)}."
            )
    return Frames.of(torch.from_numpy(np.require(rows, requirements=["C", "W"])), lengths, targets)


class DSNClassifier(_StackClassifier):
    """A Deep Stacking Network.

    `preset` is "tuned", "paper", "tensor" or "kernel". A parameter left at None keeps the
    preset's value, and `options` sets any other key of a recipe's [model] table.
    """

    def __init__(
        self,
        *,
        preset: str = "tuned",
        blocks: int = 3,
        width: int | None = None,
        epochs: float | None = None,
        iterations: int | None = None,
        learning_rate: float | None = None,
        ridge: float | None = None,
        options: dict[str, Any] | None = None,
        random_state: Any = 0,
        device: str = "auto",
    ):
        self.preset = preset
        self.blocks = blocks
        self.width = width
        self.epochs = epochs
        self.iterations = iterations
        self.learning_rate = learning_rate
        self.ridge = ridge
        self.options = options
        self.random_state = random_state
        self.device = device


class DBNClassifier(_StackClassifier):
    """A deep belief network: RBMs, then backpropagation. `preset="mlp"` is a ReLU MLP."""

    def __init__(
        self,
        *,
        preset: str = "dbn",
        layers: int = 3,
        width: int | None = None,
        epochs: float | None = None,
        rbm_epochs: float | None = None,
        learning_rate: float | None = None,
        options: dict[str, Any] | None = None,
        random_state: Any = 0,
        device: str = "auto",
    ):
        self.preset, self.layers, self.width = preset, layers, width
        self.epochs, self.rbm_epochs, self.learning_rate = epochs, rbm_epochs, learning_rate
        self.options, self.random_state, self.device = options, random_state, device
