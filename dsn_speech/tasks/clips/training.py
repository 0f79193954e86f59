"""Training for clips: each frame of a clip's speech takes its class, and the rest is background."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dsn_speech.core.records import (
    BACKGROUND_CLASSES,
    OTHER_SPEECH,
    QUIET_CLASS,
    Segment,
    Source,
    Utterance,
)
from dsn_speech.corpora.clips import class_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.frontends.feature_set import FeatureSet
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.model.model import Model
from dsn_speech.networks.dsn import Stack
from dsn_speech.tasks.clips.background import background_clips
from dsn_speech.tasks.clips.recognition import AnyDecoder
from dsn_speech.tasks.clips.scores import score_clips
from dsn_speech.tasks.clips.speech_finder import speech_in_clips
from dsn_speech.tasks.dataset import Dataset, share_of_train
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.targets import labelled_frames
from dsn_speech.tasks.task import Refit, Training, TrainingRequest
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData

_FOR_EVER = 1e9
_PRESENCE_SECONDS = 0.15
# A tick is brief, and rain is much like the noise of a room.
_LENIENT_PRESENCE = (6.0, 2.0)
_BRIEF_FRAMES = 3


class ClipTraining(Training[AnyDecoder]):
    def __init__(self, request: TrainingRequest, corpus: Corpus, front_end: FrontEnd):
        self._request = request
        self.front_end = front_end
        self._background = self._background_clips(corpus)
        self._speech: dict[Source, list[Segment]] = {}
        self.dataset = dataset = self._load(corpus)
        self._labels = tuple(sorted({*corpus.label_counts("train"), *BACKGROUND_CLASSES}))
        self._states = request.recipe.labels.states
        self.identity = dataset.identity()
        self.notes = corpus.findings.remarks()
        speech = {name: self.speech_in(own) for name, own in dataset.fitted_sets.items()}
        frames = {name: self._frames(dataset.sets[name], own) for name, own in speech.items()}
        self.data = TrainingData(
            frames["train"], frames.get("dev"), len(self._labels), self._states
        )
        self._uncalibrated = self._decoder(speech["train"])

    def _background_clips(self, corpus: Corpus) -> list[Utterance]:
        return background_clips(corpus, self._request.recipe.corpus)

    def _to_copy(self, clip: Utterance) -> Utterance:
        """The part of a clip of which perturbed copies are made."""
        return clip

    def _load(self, corpus: Corpus) -> Dataset:
        runtime = self._request.runtime
        self._find_speech(share_of_train(corpus, self._background, runtime))
        return Dataset.load(self._request, corpus, self.front_end, self._background, self._to_copy)

    def _find_speech(self, clips: Sequence[Utterance]) -> None:
        if new := [clip for clip in clips if clip.source not in self._speech]:
            found = speech_in_clips(new, self.front_end.settings)
            self._speech |= {clip.source: own for clip, own in zip(new, found, strict=True)}

    def speech_in(self, features: FeatureSet) -> list[list[Segment]]:
        """Where each example's class is said. Copies are noisier, and follow their originals."""
        self._find_speech(features.utterances)
        return [own.retimed(self._speech[own.utterance.source]) for own in features.examples]

    def _frames(self, features: FeatureSet, speech: list[list[Segment]]) -> Frames:
        over_quiet = ([Segment(0, _FOR_EVER, QUIET_CLASS), *segments] for segments in speech)
        frames = labelled_frames(features, over_quiet, self._labels, self._states)
        targets = frames.targets.numpy()
        for name in BACKGROUND_CLASSES:  # They have no beginning, middle or end.
            number = self._labels.index(name)
            targets[targets // self._states == number] = number * self._states
        return frames

    def _decoder(self, speech: list[list[Segment]]) -> ClipDecoder:
        corpus = self.dataset.corpus
        hop = self.front_end.hop
        word_seconds = [
            sum(s.duration for s in own) for own in speech if own and own[0].label != OTHER_SPEECH
        ]
        clip_seconds = [clip.end for clip in corpus.split("train")]
        added = sorted(set(BACKGROUND_CLASSES) - corpus.label_counts("train").keys())
        decoder = ClipDecoder(
            quiet=self._labels.index(QUIET_CLASS),
            other=self._labels.index(OTHER_SPEECH),
            rejects=tuple(map(self._labels.index, added)),
            word_frames=round(np.median(word_seconds or [0.5]) / hop),
            clip_frames=round(max(np.percentile(clip_seconds, 99), 1.0) / hop),
            presence_frames=max(1, round(_PRESENCE_SECONDS / hop)),
        )
        if self._request.recipe.corpus.classes == "other":
            return replace(decoder, presence=_LENIENT_PRESENCE, presence_frames=_BRIEF_FRAMES)
        return decoder

    def finish(self, network: Stack, preset: str) -> Model[Any]:
        dataset = self.dataset
        model = dataset.model(preset, self._labels, self._states, network, self._uncalibrated)
        return replace(model, decoder=model.decoder.fitted(*self._on_dev(model)))

    def _on_dev(self, model: Model[Any]) -> tuple[list[np.ndarray], np.ndarray]:
        """The posteriors of each dev clip whose class the model has, and those classes' numbers."""
        dev = self.dataset.sets["dev"]
        features = []
        numbers = []
        for clip, own in zip(dev.utterances, dev.by_example(), strict=True):
            if class_of(clip) in self._labels:
                features.append(own)
                numbers.append(self._labels.index(class_of(clip)))
        return list(model.posteriors(features, self.dataset.runtime)), np.array(numbers)

    def score(self, model: Model[AnyDecoder], split: str) -> Scores:
        dataset = self.dataset
        # The background clips that follow the corpus's own are not scored.
        features = dataset.sets[split].first(len(dataset.corpus.split(split)))
        return score_clips(model, features, dataset.about(split), dataset.runtime)

    def refit(self) -> Refit | None:
        corpus = self.dataset.corpus
        clips = [clip for clip in corpus.for_refit if class_of(clip) in self._labels]
        if not clips:
            return None
        whole = self._load(corpus.holding(clips))
        features = whole.sets["train"]
        frames = self._frames(features, self.speech_in(features))
        fewer = len(corpus.split("train"))
        return Refit(
            replace(self.data, train=frames, dev=None),
            whole.training_audio(),
            f"These scores are of a model trained on {fewer} clips. The saved one was then fitted "
            f"again with those that were held out, on {len(clips)} in all.",
        )
