"""What every task has, in training and in use. Nothing outside this folder asks which it holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Prediction, Segment, Word
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import CorpusSettings, Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.frontends.front_end import FrontEnd, Recording
from dsn_speech.model.container import Packed
from dsn_speech.model.model import Decoder, Model
from dsn_speech.model.provenance import TrainingAudio
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.packing import Arrays
from dsn_speech.networks.probes import EveryDepth
from dsn_speech.tasks.phones.aligning.aligner import Aligner
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.tasks.scoring import Scores
from dsn_speech.training.growth import TrainingData


@dataclass(frozen=True)
class TrainingRequest:
    """`base` is the model to stack on, if any. `corpus` is `data`, if that is already read."""

    recipe: Recipe
    data: Path
    base: Model[Any] | None
    runtime: Runtime
    progress: Progress
    corpus: Corpus | None = None


@dataclass(frozen=True)
class EvaluationRequest:
    """`split` is train, dev, test or all. If it is empty, the task chooses what is a fair test."""

    data: Path
    settings: CorpusSettings
    split: str
    runtime: Runtime
    progress: Progress


@dataclass(frozen=True)
class PredictOptions:
    """For clips.

    Attributes:
        threshold: A clip or keyword that is less probable gets no label.
        find: Search for keywords, however short the recording.
        top: How many classes will be listed for each clip.
    """

    threshold: float | None = None
    find: bool = False
    top: int = 1

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise DsnError(f"`threshold` is {self.threshold}. Give a probability from 0 to 1.")
        if self.top < 1:
            raise DsnError(f"`top` is {self.top}. Give 1 or more.")


@dataclass(frozen=True)
class Refit:
    """The `data` of a second fit, the `audio` that it is from, and a `note` that says so.

    `finish` redoes what the first fit's model had worked out from its own network.
    """

    data: TrainingData
    audio: TrainingAudio
    note: str
    finish: Callable[[Model[Any]], Model[Any]] = lambda model: model


class Training(Protocol[Decoder]):
    """A task's data, with its targets, and the steps that follow the training of a network.

    Attributes:
        identity: Changes whenever this rank's audio, any label or the split does.
        notes: What the user should know of the data.
    """

    data: TrainingData
    front_end: FrontEnd
    identity: str
    notes: list[str]

    def finish(self, network: Stack, preset: str) -> Model[Decoder]:
        """Fit what the model needs besides its network, on dev."""

    def score(self, model: Model[Decoder], split: str) -> Scores: ...

    def phone_error_rates(
        self, model: Model[Decoder], network: EveryDepth, split: str
    ) -> Sequence[float | None]:
        """At each depth of the `network`, with the model's decoder. None if there are no phones."""
        return [None] * network.depths

    def alignments(self) -> Sequence[Sequence[Aligned]]:
        """For each file that had transcripts and no times, those that training gave them."""
        return ()

    def refit(self) -> Refit | None:
        """With what was held out, if the model is to be fitted again once it has been scored."""
        return None


class LiveSearch(Protocol):
    """Finds events in mono samples at the front end's rate, as they arrive."""

    def add(self, samples: np.ndarray) -> list[Segment]: ...

    def finish(self) -> list[Segment]:
        """Those that were waiting for later sound."""


class Task(ABC, Generic[Decoder]):
    def suggest_recipe(
        self, corpus: Corpus, asked: Recipe, base: str | None, changed: Collection[str]
    ) -> dict[str, Any]:
        """A recipe's tables, with sizes that suit `corpus`.

        Args:
            asked: Has the user's own corpus settings, and the front end so far chosen.
            base: A model to stack on, "" for none, or None to leave the choice to the task.
            changed: The keys that the user has set, such as "model.width".
        """
        raise DsnError("needs a recipe. Use `run()`.", corpus.root)

    @abstractmethod
    def set_up(self, request: TrainingRequest) -> Training[Decoder]:
        """Read and check the data, and compute its features and targets."""

    @abstractmethod
    def evaluate(
        self, model: Model[Decoder], request: EvaluationRequest
    ) -> tuple[Scores, list[str]]:
        """The scores of a stored model, and notes for the user."""

    def check_options(self, options: PredictOptions) -> None:
        """Refuse, before any audio is read, the options that this task's models cannot follow."""

    @abstractmethod
    def predict(
        self,
        model: Model[Decoder],
        recordings: Sequence[Recording],
        options: PredictOptions,
        runtime: Runtime,
    ) -> list[Prediction]: ...

    def thresholds(self, model: Model[Decoder]) -> dict[str, float]:
        """For each label that can be searched for, the probability at which it is found."""
        return {}

    def live_search(
        self, model: Model[Decoder], runtime: Runtime, threshold: float | None
    ) -> LiveSearch:
        raise DsnError(
            "listening needs a model of clips, and this is not one. Give another `model`."
        )

    def aligner(self, model: Model[Decoder], words: Iterable[Word], runtime: Runtime) -> Aligner:
        """One that is ready for these `words`."""
        raise DsnError(
            "alignment needs a phone model, and this one labels clips. Give another `model`."
        )

    @abstractmethod
    def pack_decoder(self, decoder: Decoder) -> Packed | None: ...

    @abstractmethod
    def unpack_decoder(self, model: Model[None], about: Any, arrays: Arrays) -> Decoder:
        """Raises KeyError or ValueError if it is damaged, or does not fit the `model`."""
