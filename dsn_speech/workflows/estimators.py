"""scikit-learn estimators for any feature matrix, or list of sequences."""

from collections.abc import Callable, Mapping, Sequence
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
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.networks.inference import frame_scores
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData, grow
from dsn_speech.workflows.recipes import build_recipe

# Without `epochs`, a block sees at least this many rows, however small the set.
_FEWEST_ROWS_SEEN = 30_000
_NO_CONTEXT: dict[str, Any] = {
    "context": (0,),
    "lower_context": (0,),
    "lower_stride": 1,
    "stride": 1,
    "taps": 0,
    "readout_context": (0,),
    "chunk": 1,
}


class _StackClassifier(ClassifierMixin, BaseEstimator):
    """X is a (rows, values) matrix, or a list of (frames, values) sequences.

    A matrix's rows are independent, unless `lengths` says which consecutive rows form each
    sequence. In a list, each sequence is one sample, so cross-validation keeps it whole.
    """

    def fit(self, X: Any, y: Any, lengths: Sequence[int] | None = None) -> Self:
        """`y` has a label for each row. For a list: a label or an array for each sequence."""
        self.labels_sequences_ = False
        if _is_sequences(X):
            X, lengths = _joined(X, lengths)
            self.labels_sequences_ = y is not None and not any(map(np.ndim, y))
            y = _frame_labels(y, lengths)
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        self.classes_, targets = np.unique(labels, return_inverse=True)
        self.uses_context_ = lengths is not None
        settings = self._settings(len(rows))
        frames = _frames(rows, lengths, torch.from_numpy(targets))
        growth = grow(
            TrainingData(frames, None, len(self.classes_)),
            settings,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            runtime=choose_runtime(self.device, settings.precision),
        )
        self.stack_ = growth.stack(settings)
        return self

    def _settings(self, count: int) -> ModelSettings:
        given = {
            key: value
            for key, value in self.get_params().items()
            if value is not None and key not in ("random_state", "device", "options")
        }
        if not isinstance(self.options, Mapping | None):
            raise DsnError('`options` is not a dict. Give one such as {"dropout": 0.1}.')
        options = {key.removeprefix("model."): own for key, own in (self.options or {}).items()}
        values = {k: np.asarray(v).tolist() for k, v in given.items()} | options
        if not self.uses_context_ and str(self.preset).lower() == "tuned":
            # On rows that stand alone, blocks in turn are both better and faster.
            values = {"passes": "posteriors"} | values
        elif "context" in values:
            # With a longer stride, it could leave some frames unseen.
            values = {"stride": 1} | values
        settings = build_recipe({"model": values}).model
        if "epochs" not in values:
            epochs = settings.minibatch.epochs[-1] * (1 if settings.in_one_pass else 4)
            settings = settings.changed(epochs=(max(epochs, _FEWEST_ROWS_SEEN / count),))
        if not self.uses_context_:
            settings = settings.changed(**_NO_CONTEXT)
        return settings

    def predict_log_proba(self, X: Any, lengths: Sequence[int] | None = None) -> Any:
        """(rows, classes).

        For a list: a (frames, classes) array for each sequence or, if each had one label in
        `fit`, (sequences, classes), from the mean over its frames.
        """
        check_is_fitted(self)
        is_list = _is_sequences(X)
        if is_list:
            X, lengths = _joined(X, lengths)
        rows = validate_data(self, X, dtype=np.float32, reset=False)
        if self.uses_context_ and lengths is None:
            raise DsnError(
                "this model was fitted on sequences, so it needs them to predict. "
                "Pass a list of them, or `lengths`."
            )
        sequences = _frames(rows, lengths).utterances()
        scores = frame_scores(self.stack_, sequences, choose_runtime(self.device))
        if self.labels_sequences_:
            return _normalised(np.array([own.mean(axis=0) for own in scores]))
        by_sequence = list(map(_normalised, scores))
        return by_sequence if is_list else np.concatenate(by_sequence)

    def predict_proba(self, X: Any, lengths: Sequence[int] | None = None) -> Any:
        """In the shape that `predict_log_proba` gives."""
        return _for_each(np.exp, self.predict_log_proba(X, lengths))

    def predict(self, X: Any, lengths: Sequence[int] | None = None) -> Any:
        """Labels, in the shape that `fit` takes them."""
        scores = self.predict_log_proba(X, lengths)
        return _for_each(lambda own: self.classes_[own.argmax(axis=1)], scores)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        lengths: Sequence[int] | None = None,
    ) -> float:
        """The share of the labels in `y` that it gets. A sequence's frames share its weight."""
        said = self.predict(X, lengths)
        if isinstance(said, list):
            lengths = [len(own) for own in said]
            y = _frame_labels(y, lengths)
            said = np.concatenate(said)
            if sample_weight is not None:
                sample_weight = np.repeat(sample_weight, lengths)
        return float(accuracy_score(y, said, sample_weight=sample_weight))


def _is_sequences(X: Any) -> bool:
    is_indexed = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim > 0)
    return is_indexed and len(X) > 0 and np.ndim(X[0]) == 2


def _joined(sequences: Any, lengths: Sequence[int] | None) -> tuple[np.ndarray, list[int]]:
    if lengths is not None:
        raise DsnError("X is a list of sequences, which have their own lengths. Drop `lengths`.")
    width = np.shape(sequences[0])[1]
    for number, sequence in enumerate(sequences):
        if np.shape(sequence)[1:] != (width,) or not len(sequence):
            raise DsnError(
                f"sequence {number} has shape {np.shape(sequence)}. Give each as "
                "(frames, values), with the same number of values and at least one frame."
            )
    return np.concatenate(list(sequences)), [len(sequence) for sequence in sequences]


def _frame_labels(y: Any, lengths: Sequence[int]) -> np.ndarray:
    if y is None or len(y) != len(lengths):
        raise DsnError(
            f"y needs a label, or an array of them, for each of {len(lengths)} sequences."
        )
    if not any(map(np.ndim, y)):
        return np.repeat(np.asarray(y), lengths)
    for number, (labels, length) in enumerate(zip(y, lengths, strict=True)):
        if np.shape(labels) != (length,):
            raise DsnError(
                f"sequence {number} has {length} frames, but its labels have shape "
                f"{np.shape(labels)}. Give one for each frame."
            )
    return np.concatenate(list(y))


def _frames(
    rows: np.ndarray, lengths: Sequence[int] | None, targets: torch.Tensor | None = None
) -> Frames:
    if lengths is not None:
        lengths = [int(length) for length in lengths]
        if sum(lengths) != len(rows) or min(lengths) < 1:
            raise DsnError(
                f"`lengths` must be positive and sum to the {len(rows)} rows of X, "
                f"not to {sum(lengths)}. For cross-validation, give X as a list of sequences."
            )
    return Frames.of(torch.from_numpy(np.require(rows, requirements=["C", "W"])), lengths, targets)


def _normalised(scores: np.ndarray) -> np.ndarray:
    return torch.from_numpy(scores).double().log_softmax(dim=1).numpy()


def _for_each(function: Callable[[np.ndarray], np.ndarray], scores: Any) -> Any:
    return list(map(function, scores)) if isinstance(scores, list) else function(scores)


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
        self.preset = preset
        self.layers = layers
        self.width = width
        self.epochs = epochs
        self.rbm_epochs = rbm_epochs
        self.learning_rate = learning_rate
        self.options = options
        self.random_state = random_state
        self.device = device
