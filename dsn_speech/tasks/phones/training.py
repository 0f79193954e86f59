"""Training for phones: state targets, then priors, a bigram and calibration."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from dsn_speech.core.phone_sets import is_silence, silence_of
from dsn_speech.core.presets import preset
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import UNLABELLED, Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import LabelSettings
from dsn_speech.decoding.logistic import fit_logistic
from dsn_speech.decoding.phones import UNCALIBRATED, PhoneDecoder
from dsn_speech.decoding.states import realign_states
from dsn_speech.frontends.feature_set import Example, FeatureSet
from dsn_speech.model.model import Model
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.inference import batched_scores, frame_scores
from dsn_speech.networks.probes import EveryDepth
from dsn_speech.tasks.dataset import Dataset
from dsn_speech.tasks.phones.aligning.own_refiner import own_refiner
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.tasks.phones.reference import Reference, unbroken
from dsn_speech.tasks.phones.scores import phone_error_rates, score_phones
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.targets import frame_span, labelled_frames
from dsn_speech.tasks.task import Training
from dsn_speech.training.growth import TrainingData, grow

# The aligner is the same whatever the recipe's model and seed, so that all share its labels.
_ALIGNER = preset(
    "tuned",
    passes="posteriors",
    blocks=1,
    width=(256,),
    context=(-4, -2, 0, 2, 4),
    precision="float32",
)
# The decoder is tuned on so many dev frames, or fewer if they would have more scores than this.
_TUNING_FRAMES = 150_000
_TUNING_SCORES = 30_000_000
_LONGER_THAN_ANY_PADDING = 10.0
_PAUSE_EDGE_SECONDS = 0.1
_OWN_REFINER = "The labels are precise, so a boundary refiner was fitted to them."


class PhoneTraining(Training[PhoneDecoder]):
    def __init__(
        self,
        dataset: Dataset,
        settings: LabelSettings,
        progress: Progress,
        aligned: Sequence[Sequence[Aligned]] = (),
    ):
        corpus = dataset.corpus
        self._aligned = aligned
        self._fits_refiner = settings.fit_refiner and corpus.medium.has_audio
        self.dataset = dataset
        self.front_end = dataset.front_end
        self._labels = tuple(sorted(corpus.inventory or corpus.label_counts("train")))
        self._states = settings.states
        self.identity = dataset.identity()
        self.notes = corpus.findings.remarks()
        frames = {
            name: labelled_frames(own, map(_segments, own.examples), self._labels, self._states)
            for name, own in dataset.fitted_sets.items()
        }
        self._mark_pauses(frames["train"].targets, dataset.sets["train"])
        self.data = TrainingData(
            frames["train"], frames.get("dev"), len(self._labels), self._states
        )
        self._aligner = None
        if settings.state_labels == "realigned":
            progress.say("training a small first model, to re-align the states")
            growth = grow(self.data, _ALIGNER, runtime=dataset.runtime, progress=progress)
            self._aligner = growth.stack(_ALIGNER)
            for name, own in frames.items():
                self._realign(own.targets.numpy(), dataset.sets[name], self._aligner)
        self._untuned = self._counted_decoder()

    def _mark_pauses(self, targets: torch.Tensor, features: FeatureSet) -> None:
        """In place. A pause is a silence's middle state but for its edges, so it decodes as one."""
        if not (silence := silence_of(self._labels)):
            return
        first = self._labels.index(silence) * self._states
        edge = round(_PAUSE_EDGE_SECONDS / features.hop)
        for example, own in zip(features.examples, targets.split(features.lengths), strict=True):
            for start, end in example.scene.pauses() if example.scene else ():
                span = frame_span(Segment(start, end, silence), features.hop, 0, len(own))
                pause = own[slice(*span)].fill_(first + self._states // 2)
                pause[:edge] = first
                pause[-edge:] = first + self._states - 1

    def _realign(self, targets: np.ndarray, features: FeatureSet, aligner: Stack) -> None:
        """In place. Phones of one length are searched together, so a whole batch goes at once."""
        examples = iter(features.examples)
        done = 0
        for batch in batched_scores(aligner, features.by_example(), self.dataset.runtime):
            spans = []
            frames = 0
            for scores, example in zip(batch, examples, strict=False):
                for segment in _segments(example):
                    start, stop = frame_span(segment, features.hop, example.first, len(scores))
                    spans.append((frames + start, frames + stop))
                frames += len(scores)
            own = targets[done : done + frames]
            own[:] = realign_states(np.concatenate(batch), own, spans, self._states)
            done += frames

    def _counted_decoder(self) -> PhoneDecoder:
        runtime = self.dataset.runtime
        counts = torch.zeros(len(self._labels) * self._states, dtype=torch.long)
        for part in self.data.train.targets.split(1 << 20):
            counts += torch.bincount(part[part != UNLABELLED].long(), minlength=len(counts))
        counts = runtime.total(counts.to(runtime.device))
        numbers = {label: number for number, label in enumerate(self._labels)}
        runs = (run for u in self.dataset.corpus.split("train") for run in unbroken(u.segments))
        sequences = ([numbers[s.label] for s in run] for run in runs)
        return PhoneDecoder.count(counts.cpu().numpy(), sequences, len(self._labels))

    def finish(self, network: Stack, preset: str) -> Model[PhoneDecoder]:
        dataset = self.dataset
        start = self._untuned
        if network.blocks[-1].summariser:
            # Such blocks have learnt much of the bigram, so the search starts with less of it.
            start = replace(start, bigram_weight=1.0, phone_bonus=2.5)
        model = dataset.model(preset, self._labels, self._states, network, start)
        decoder = _tuned_decoder(model, dataset.sets["dev"], dataset.runtime)
        model = replace(model, decoder=decoder, aligner=self._aligner)
        return self._with_refiner(model) if self._fits_refiner else model

    def _with_refiner(self, model: Model[PhoneDecoder]) -> Model[PhoneDecoder]:
        dataset = self.dataset
        labelled = [
            u
            for u in dataset.corpus.split("train")
            if not u.transcript and u.source.path not in dataset.corpus.model_labelled
        ]
        if not (refiner := own_refiner(model, labelled, dataset.sets["dev"], dataset.runtime)):
            return model
        self.notes = [*dict.fromkeys([*self.notes, _OWN_REFINER])]
        return replace(model, decoder=replace(model.decoder, refiner=refiner.pack()))

    def alignments(self) -> Sequence[Sequence[Aligned]]:
        return self._aligned

    def score(self, model: Model[PhoneDecoder], split: str) -> Scores:
        dataset = self.dataset
        return score_phones(model, dataset.sets[split], dataset.about(split), dataset.runtime)

    def phone_error_rates(
        self, model: Model[PhoneDecoder], network: EveryDepth, split: str
    ) -> list[float]:
        return phone_error_rates(model, network, self.dataset.sets[split], self.dataset.runtime)


def _tuned_decoder(model: Model[PhoneDecoder], dev: FeatureSet, runtime: Runtime) -> PhoneDecoder:
    most_frames = min(_TUNING_FRAMES, _TUNING_SCORES // model.network.n_outputs)
    every = math.ceil(len(dev.rows) / most_frames)
    scores = list(frame_scores(model.network, dev.by_example()[::every], runtime))
    references = [
        Reference(example, len(own), dev.hop, model)
        for example, own in zip(dev.examples[::every], scores, strict=True)
    ]

    def errors(decoder: PhoneDecoder) -> int:
        return sum(
            reference.edits(path)
            for reference, path in zip(references, decoder.decode(scores), strict=True)
        )

    # On an encoder the weights start near their best, and a small gain on dev is chance.
    decoder = model.decoder.tuned(errors, chance=3 if model.front_end.is_pretrained else 0)
    judged = map(Reference.judged, references, scores, decoder.decode(scores))
    evidence, right = map(np.concatenate, zip(*judged, strict=True))
    return replace(decoder, calibration=fit_logistic(evidence, right, UNCALIBRATED))


def _segments(example: Example) -> list[Segment]:
    """An example's labels in its own time. Silence at a recording's edge runs into any padding."""
    utterance = example.utterance
    segments = example.retimed(utterance.segments)
    if example.copy and not example.scene:
        first, last = utterance.segments[0], utterance.segments[-1]
        if is_silence(first.label) and first.start == utterance.start:
            segments[0] = replace(segments[0], start=0.0)
        if is_silence(last.label) and last.end == utterance.end:
            segments[-1] = replace(segments[-1], end=segments[-1].end + _LONGER_THAN_ANY_PADDING)
    return segments
