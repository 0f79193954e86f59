"""Training for clips: each frame of a clip's speech takes its class, and the rest is background."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import (
    OTHER_SPEECH,
    QUIET_CLASS,
    Prediction,
    Segment,
    Source,
    Utterance,
)
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.clips import clip
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.layouts import DEMO
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.formats import audio
from dsn_speech.frontends.feature_set import Featured, featurise
from dsn_speech.model.inference import utterance_scores
from dsn_speech.model.model import Model
from dsn_speech.networks.stack import Stack
from dsn_speech.tasks.scoring import NOTHING, Scored, Scores
from dsn_speech.tasks.speech_finder import find_speech, level_meter
from dsn_speech.tasks.task import Speech, about_set
from dsn_speech.training.growth import Data
from dsn_speech.workflows.classifier import label_clip

_EMBEDDED_CLIPS = (30, 300)
_MOST_BACKGROUND_CLIPS = 5000
_ONE_IN_DEV = 8
_FOR_EVER = 1e9


def background_clips(corpus: Corpus, folder: str) -> list[Utterance]:
    """Pieces of the embedded speech and the user's background, to learn as "none of these"."""
    counts = corpus.label_counts("train")
    length = max(1.0, float(np.median([u.end for u in corpus.utterances])))
    sources = [(DEMO, int(np.clip(max(counts.values()), *_EMBEDDED_CLIPS)))]
    if folder:
        sources.append((Path(folder), _MOST_BACKGROUND_CLIPS))
    clips = []
    for place, most in sources:
        pieces = list(_pieces(place, min(length, 3.0)))
        if not pieces:
            raise DsnError(
                "holds no audio. Give --background a folder of recordings without the keywords.",
                place,
            )
        chosen = [pieces[i] for i in np.unique(np.linspace(0, len(pieces) - 1, most).astype(int))]
        for number, source in enumerate(chosen):
            split = "dev" if number >= len(chosen) - len(chosen) // _ONE_IN_DEV else "train"
            clips.append(
                clip(
                    f"background/{source.path.name}#{source.start:g}",
                    source,
                    OTHER_SPEECH,
                    split=split,
                )
            )
    return clips


def _pieces(folder: Path, seconds: float) -> Iterator[Source]:
    for path in filter(audio.is_audio, [folder] if folder.is_file() else audio.walk(folder)):
        duration = audio.probe(Source(path)).duration
        for number in range(max(1, int(duration / seconds))):
            yield Source(path, number * seconds, min((number + 1) * seconds, duration))


class ClipTask:
    def __init__(self, speech: Speech):
        self.speech, self.identity, self.notes = speech, speech.identity(), speech.corpus.remarks()
        own = set(speech.corpus.label_counts("train"))
        self.labels, self.states = (
            tuple(sorted(own | {QUIET_CLASS, OTHER_SPEECH})),
            speech.recipe.labels.states,
        )
        found = {name: self.speech_in(own) for name, own in speech.sets.items() if name != "test"}
        frames = {}
        for name, spoken in found.items():
            over_quiet = ([Segment(0, _FOR_EVER, QUIET_CLASS), *segments] for segments in spoken)
            frames[name] = speech.sets[name].with_targets(over_quiet, self.labels, self.states)
            self._join_background_states(frames[name].targets.numpy())
        words = [
            sum(s.duration for s in own)
            for own in found["train"]
            if own and own[0].label != OTHER_SPEECH
        ]
        self.data = Data(frames["train"], frames.get("dev"), len(self.labels), self.states)
        hop, lengths = speech.front_end.settings.hop, [u.end for u in speech.corpus.split("train")]
        self._uncalibrated = ClipDecoder(
            quiet=self.labels.index(QUIET_CLASS),
            other=self.labels.index(OTHER_SPEECH),
            rejects=tuple(
                self.labels.index(name) for name in sorted({QUIET_CLASS, OTHER_SPEECH} - own)
            ),
            word_frames=round(np.median(words or [0.5]) / hop),
            clip_frames=round(max(np.percentile(lengths, 99), 1.0) / hop),
        )
        if OTHER_SPEECH not in speech.corpus.label_counts("test"):
            self.notes.append(
                f"Rejection is untested: the test set has no {OTHER_SPEECH} clips, "
                "so other words may be taken for these."
            )

    def speech_in(self, featured: Featured) -> list[list[Segment]]:
        """Where each take's class is heard. Copies are noisier, so they follow their originals."""
        originals = [take.utterance for take in featured.takes if not take.copy]
        levels = featurise(originals, level_meter(self.speech.front_end.settings)).frames
        found = []
        for u, log_mel in zip(originals, levels.features.rows.split(levels.lengths), strict=True):
            label = u.segments[0].label
            spans = [] if label == QUIET_CLASS else find_speech(log_mel.numpy(), featured.hop)
            found.append([Segment(start, end, label) for start, end in spans])
        return [list(map(take.retimed, own)) for take, own in zip(featured.takes, cycle(found))]

    def _join_background_states(self, targets: np.ndarray) -> None:
        """Background has no beginning, middle or end."""
        for name in (QUIET_CLASS, OTHER_SPEECH):
            number = self.labels.index(name)
            targets[targets // self.states == number] = number * self.states

    def finish(self, network: Stack, preset: str) -> Model:
        speech, dev = self.speech, self.speech.sets["dev"]
        model = Model(
            "clips",
            preset,
            self.labels,
            self.states,
            network,
            speech.front_end,
            label_map=speech.corpus.mapping,
            heard=speech.heard(),
        )
        known = [
            (posteriors, self.labels.index(label))
            for take, posteriors in zip(
                dev.takes, _posteriors(model, dev, speech.runtime), strict=True
            )
            if (label := take.utterance.segments[0].label) in self.labels
        ]
        decoder = self._uncalibrated.fitted([p for p, _ in known], np.array([k for _, k in known]))
        return replace(model, decoder=decoder)

    def score(self, model: Model, split: str) -> Scores:
        featured, own = self.speech.sets[split], len(self.speech.corpus.split(split))
        # The background clips that follow the corpus's own are not scored.
        featured = replace(
            featured, frames=featured.frames.part(0, own), takes=featured.takes[:own]
        )
        scores = score_clips(model, featured, self.speech.runtime)
        scores.about |= about_set(self.speech.corpus, split)
        return scores


def _posteriors(model: Model, featured: Featured, runtime: Runtime) -> Iterator[np.ndarray]:
    return map(
        model.by_label,
        chain.from_iterable(utterance_scores(model.network, featured.frames, runtime)),
    )


def score_clips(model: Model, featured: Featured, runtime: Runtime) -> Scores:
    """A rejection is right only for a clip of a background class."""
    result = Scores()
    for take, posteriors in zip(featured.takes, _posteriors(model, featured, runtime), strict=True):
        utterance, truth = take.utterance, take.utterance.segments[0].label
        said = label_clip(Prediction(utterance.id, utterance.end), posteriors, model)
        right = said.label == truth or (said.label is None and truth in (QUIET_CLASS, OTHER_SPEECH))
        answer = truth if right else said.label or NOTHING
        result.utterances.append(
            Scored(utterance.id, utterance.speaker, {"clip_error": (int(not right), 1)}, (answer,))
        )
        result.confusions[truth, answer] += 1
        result.confidences.append((said.ranking[0][1], said.ranking[0][0] == truth))
        result.unseen.update({truth} - set(model.labels))
    return result
