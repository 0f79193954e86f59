"""Training for phones: state targets, then priors, a bigram and calibration."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Segment
from dsn_speech.core.settings import preset
from dsn_speech.decoding.forced import realign_states
from dsn_speech.decoding.logistic import fit_logistic
from dsn_speech.decoding.phones import UNCALIBRATED, PhoneDecoder
from dsn_speech.frontends.feature_set import Featured, Take
from dsn_speech.model.inference import utterance_scores
from dsn_speech.model.model import Model
from dsn_speech.networks.stack import Stack
from dsn_speech.tasks.phone_scores import Reference, score_phones, unbroken
from dsn_speech.tasks.scoring import Scores, edit_distance
from dsn_speech.tasks.targets import frame_span
from dsn_speech.tasks.task import Speech, about_set
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import Data, grow

# The aligner is the same whatever the recipe's model and seed, so that all share its labels.
_ALIGNER = preset("tuned", blocks=1, width=(256,), context=(-4, -2, 0, 2, 4), precision="float32")
# The decoder is tuned on so many dev frames, or fewer if they would have more scores than this.
_TUNING_FRAMES, _TUNING_SCORES = 150_000, 30_000_000


class PhoneTask:
    def __init__(self, speech: Speech, progress: Progress):
        self.speech, self.identity, self.notes = speech, speech.identity(), speech.corpus.remarks()
        corpus, settings = speech.corpus, speech.recipe.labels
        self.labels = tuple(sorted(corpus.inventory or corpus.label_counts("train")))
        self.states, self.aligner = settings.states, None
        frames = {
            name: featured.with_targets(map(_segments, featured.takes), self.labels, self.states)
            for name, featured in speech.sets.items()
            if name != "test"
        }
        self.data = Data(frames["train"], frames.get("dev"), len(self.labels), self.states)
        if settings.state_labels == "realigned":
            progress.say("training a small first model, to re-align the states")
            self.aligner = grow(
                self.data, _ALIGNER, runtime=speech.runtime, progress=progress
            ).stack(_ALIGNER)
            for name, own in frames.items():
                self._realign(self.aligner, own, speech.sets[name])
        counts = sum(
            torch.bincount(part[part >= 0].long(), minlength=len(self.labels) * self.states)
            for part in self.data.train.targets.split(1 << 20)
        )
        counts = speech.runtime.total(torch.as_tensor(counts, device=speech.runtime.device))
        numbers = {label: number for number, label in enumerate(self.labels)}
        runs = (run for u in corpus.split("train") for run in unbroken(u.segments))
        sequences = ([numbers[s.label] for s in run] for run in runs)
        self._untuned = PhoneDecoder.count(counts.cpu().numpy(), sequences, len(self.labels))

    def _realign(self, aligner: Stack, frames: Frames, featured: Featured) -> None:
        """Phones of one length are searched together, so a whole batch goes in at once."""
        takes, remaining = iter(featured.takes), frames.targets.numpy()
        for batch in utterance_scores(aligner, frames, self.speech.runtime):
            spans, count = [], 0
            for scores, take in zip(batch, takes, strict=False):
                own = (
                    frame_span(s, featured.hop, take.first, len(scores)) for s in _segments(take)
                )
                spans += [(count + start, count + stop) for start, stop in own]
                count += len(scores)
            targets, remaining = remaining[:count], remaining[count:]
            targets[:] = realign_states(np.concatenate(batch), targets, spans, self.states)

    def finish(self, network: Stack, preset: str) -> Model:
        speech, dev = self.speech, self.speech.sets["dev"]
        model = Model(
            "phones",
            preset,
            self.labels,
            self.states,
            network,
            speech.front_end,
            fold=speech.corpus.fold,
            label_map=speech.corpus.mapping,
            aligner=self.aligner,
            heard=speech.heard(),
        )
        budget = min(_TUNING_FRAMES, _TUNING_SCORES // (len(self.labels) * self.states))
        every = -(-len(dev.frames) // budget)
        all_scores = chain.from_iterable(utterance_scores(network, dev.frames, speech.runtime))
        scores = [own.copy() for own in islice(all_scores, 0, None, every)]
        references = [
            Reference(take, len(own), dev.hop, model)
            for take, own in zip(dev.takes[::every], scores, strict=True)
        ]

        def errors(decoder: PhoneDecoder) -> int:
            return sum(
                edit_distance(reference.tokens, [name for _, _, name in reference.decoded(path)])
                for reference, path in zip(references, decoder.decode(scores), strict=True)
            )

        decoder = self._untuned.tuned(errors)
        judged = map(Reference.judged, references, scores, decoder.decode(scores))
        evidence, right = map(np.concatenate, zip(*judged, strict=True))
        return replace(
            model, decoder=replace(decoder, calibration=fit_logistic(evidence, right, UNCALIBRATED))
        )

    def score(self, model: Model, split: str) -> Scores:
        scores = score_phones(model, self.speech.sets[split], self.speech.runtime)
        scores.about |= about_set(self.speech.corpus, split)
        return scores


def _segments(take: Take) -> list[Segment]:
    """A take's labels in its own time. Silence at a recording's edge runs on into any padding."""
    utterance, segments = take.utterance, [take.retimed(s) for s in take.utterance.segments]
    if (
        take.copy
        and is_silence(segments[0].label)
        and utterance.segments[0].start == utterance.start
    ):
        segments[0] = replace(segments[0], start=0.0)
    if take.copy and is_silence(segments[-1].label) and utterance.segments[-1].end == utterance.end:
        segments[-1] = replace(segments[-1], end=segments[-1].end + 10)
    return segments
