"""The interface through which a run or a benchmark uses any task."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Utterance
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.frontends.feature_set import Featured, featurise
from dsn_speech.frontends.mel import FrontEnd
from dsn_speech.model.model import Heard, Model
from dsn_speech.model.provenance import record_heard
from dsn_speech.networks.stack import Stack
from dsn_speech.tasks.scoring import Scores
from dsn_speech.training.growth import Data
from dsn_speech.workflows.recipes import Recipe


class Task(Protocol):
    """`identity` changes whenever this rank's audio, any label or the split does."""

    data: Data
    identity: str
    notes: list[str]

    def finish(self, network: Stack, preset: str) -> Model:
        """Fit what the model needs besides its network, on dev."""

    def score(self, model: Model, split: str) -> Scores: ...


@dataclass(frozen=True)
class Speech:
    """A corpus, and the features of this rank's share of it. Dev and test are the first rank's."""

    corpus: Corpus
    recipe: Recipe
    front_end: FrontEnd
    runtime: Runtime
    sets: dict[str, Featured]

    @classmethod
    def load(
        cls,
        corpus: Corpus,
        recipe: Recipe,
        front_end: FrontEnd,
        runtime: Runtime,
        progress: Progress,
        extra: Sequence[Utterance] = (),
    ) -> "Speech":
        """Test audio is read now too, so that a bad file stops the run before training does."""
        on_device, sets = front_end.to(runtime.device), {}
        by_split = {
            name: corpus.split(name) + [u for u in extra if u.split == name]
            for name in ("train", "dev", "test")
        }
        shard = by_split.pop("train")[runtime.rank :: runtime.ranks]
        if not shard:
            raise DsnError(
                "has fewer training utterances than there are processes. Use fewer.", corpus.root
            )
        sets["train"] = featurise(shard, on_device, recipe.augment, progress)
        if runtime.rank == 0:
            sets |= {
                name: featurise(own, on_device, progress=progress) for name, own in by_split.items()
            }
        return cls(corpus, recipe, front_end, runtime, sets)

    def identity(self) -> str:
        digest = hashlib.sha256(repr(self.corpus.fold).encode())
        for name, featured in self.sets.items():
            for u in (take.utterance for take in featured.takes if not take.copy):
                audio = (
                    featured.digests[u.source.path],
                    u.source.start,
                    u.source.end,
                    u.source.channel,
                )
                digest.update(
                    repr((name, u.id, u.speaker, audio, u.start, u.end, u.segments)).encode()
                )
        return digest.hexdigest()

    def heard(self) -> Heard:
        known = {
            path: digest
            for featured in self.sets.values()
            for path, digest in featured.digests.items()
        }
        corpus = self.corpus
        return record_heard(
            [*corpus.split("train"), *corpus.split("dev"), *corpus.between_splits], known
        )


def about_set(corpus: Corpus, split: str) -> dict[str, str]:
    return {"set": corpus.set_names.get(split, split), "speaker_rule": corpus.speaker_rule(split)}
