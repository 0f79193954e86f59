"""A corpus made ready to train on, with its features: what phones and clips share in training."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import HELD_OUT, Utterance
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.readers.layouts import Layouts
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.corpora.survey import headlines
from dsn_speech.frontends.feature_set import FeatureSet, compute_features
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.model.model import Decoder, Model
from dsn_speech.model.provenance import TrainingAudio
from dsn_speech.networks.dsn import Stack
from dsn_speech.tasks.task import TrainingRequest


@dataclass(frozen=True)
class Dataset:
    """`sets` has the features of this rank's share of train. Dev and test are the first rank's."""

    corpus: Corpus
    front_end: FrontEnd
    runtime: Runtime
    sets: dict[str, FeatureSet]

    @classmethod
    def load(
        cls,
        request: TrainingRequest,
        corpus: Corpus,
        front_end: FrontEnd,
        extra: Sequence[Utterance] = (),
        to_copy: Callable[[Utterance], Utterance] = lambda utterance: utterance,
    ) -> "Dataset":
        """Test audio is read now too, so that a bad file stops the run before training does.

        Args:
            extra: Utterances from outside the corpus, which follow its own in their splits.
            to_copy: The part of an utterance of which perturbed copies are made.
        """
        runtime = request.runtime
        on_device = front_end.to(runtime.device)
        shard = share_of_train(corpus, extra, runtime)
        if not shard:
            raise DsnError(
                "has fewer training utterances than there are processes. Use fewer.", corpus.root
            )
        augment = request.recipe.augment
        sets = {"train": compute_features(shard, on_device, augment, request.progress, to_copy)}
        if runtime.rank == 0:
            for name in HELD_OUT:
                if corpus.split(name):
                    utterances = _with_extra(corpus, extra, name)
                    sets[name] = compute_features(utterances, on_device, progress=request.progress)
        return cls(corpus, front_end, runtime, sets)

    @property
    def fitted_sets(self) -> dict[str, FeatureSet]:
        """Those that need targets: train and, on the first rank, dev."""
        return {name: features for name, features in self.sets.items() if name != "test"}

    def identity(self) -> str:
        features = self.front_end.to(self.runtime.device).fingerprint
        digest = hashlib.sha256(repr((self.corpus.fold, features)).encode())
        for name, own in self.sets.items():
            for u in own.utterances:
                source = u.source
                audio = own.digests[source.path], source.start, source.end, source.channel
                digest.update(
                    repr((name, u.id, u.speaker, audio, u.start, u.end, u.segments)).encode()
                )
        return digest.hexdigest()

    def model(
        self, preset: str, labels: tuple[str, ...], states: int, network: Stack, decoder: Decoder
    ) -> Model[Decoder]:
        """A model that was trained on this dataset."""
        return Model(
            task=self.corpus.task,
            preset=preset,
            labels=labels,
            states=states,
            network=network,
            front_end=self.front_end,
            decoder=decoder,
            fold=self.corpus.fold,
            label_map=self.corpus.mapping,
            trained_on=self.training_audio(),
        )

    def training_audio(self) -> TrainingAudio:
        corpus = self.corpus
        digests: dict[Path, str] = {}
        for features in self.sets.values():
            digests |= features.digests
        used = [*corpus.split("train"), *corpus.split("dev"), *corpus.between_splits]
        return TrainingAudio.of(used, corpus.medium, digests)

    def about(self, split: str) -> dict[str, str]:
        """What a score on `split` says of its set."""
        name = self.corpus.set_names.get(split, split)
        return {"set": name, "speaker_rule": self.corpus.speaker_rule(split)}


def share_of_train(corpus: Corpus, extra: Sequence[Utterance], runtime: Runtime) -> list[Utterance]:
    """This rank's."""
    return _with_extra(corpus, extra, "train")[runtime.rank :: runtime.ranks]


def _with_extra(corpus: Corpus, extra: Sequence[Utterance], split: str) -> list[Utterance]:
    return corpus.split(split) + [u for u in extra if u.split == split]


def front_end_for(recipe: Recipe, base: Model[Any] | None, progress: Progress) -> FrontEnd:
    return base.front_end if base else design_front_end(recipe.features, progress)


def requested_corpus(request: TrainingRequest, front_end: FrontEnd, layouts: Layouts) -> Corpus:
    settings = request.recipe.corpus
    corpus = request.corpus or read_corpus(request.data, settings, front_end.medium, layouts)
    corpus.raise_first_problem()
    return corpus


def prepared_corpus(request: TrainingRequest, front_end: FrontEnd, corpus: Corpus) -> Corpus:
    """In its splits, after telling the user what it holds."""
    recipe = request.recipe
    corpus = with_recipes_splits(corpus, recipe, front_end, request.base)
    if request.base:
        corpus = corpus.noted(f"Stacked on the frozen blocks of {recipe.base}.")
        if request.base.trained_on.overlaps(corpus.split("test"), corpus.medium):
            corpus = corpus.noted(
                "The base model was trained on part of the test set, which flatters the score."
            )
    for line in headlines(corpus):
        request.progress.say(line)
    return corpus


def with_recipes_splits(
    corpus: Corpus, recipe: Recipe, front_end: FrontEnd, base: Model[Any] | None
) -> Corpus:
    """Splits of one recording lie so far apart that no frame of one can see into another."""
    reach = front_end.reach + recipe.model.reach
    if base:
        reach += base.network.reach + base.network.blocks[-1].stride
    return corpus.with_splits(recipe.corpus, guard=reach * front_end.hop)
