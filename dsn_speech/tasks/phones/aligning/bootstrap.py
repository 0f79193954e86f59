"""Timing a corpus's transcripts before there is a model of it: align, train, and align again."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import CMU, english_phones, is_sampa, silence_of
from dsn_speech.core.presets import preset
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.words.lexicon import is_unknown
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.aligner import Aligner
from dsn_speech.tasks.phones.aligning.flat_start import STATES, Untimed, flat_start
from dsn_speech.tasks.phones.aligning.spelling import Spelling
from dsn_speech.tasks.phones.aligning.timing import aligned_files, timed_corpus, with_times
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.tasks.sizing import suitable_rate
from dsn_speech.tasks.targets import labelled_frames
from dsn_speech.training.growth import TrainingData, grow

_HELD_OUT = ("dev", "test")
_FEWEST_ENGLISH_PHONES = 30
# More speech than this would make an aligner slower to train, and hardly better.
_FLAT_START_MINUTES = 30
_NETWORK_MINUTES = 120
# It is small and its input noisy, so that it cannot learn the last alignment by heart.
_NETWORK = preset(
    "tuned",
    passes="posteriors",
    blocks=1,
    width=(256,),
    context=(-8, -4, -2, 0, 2, 4, 8),
    input_noise=0.5,
    batch_size=512,
    update="adamw",
    learning_rate=4e-3,
    layers=(1,),
    precision="float32",
)
_FRAMES_LEARNT = 600_000
_EPOCHS = (2, 12)
import os

P = dict(rounds=1, refine=1, pw=0.5, en=1)
P |= {k: float(v) for k, v in (a.split("=") for a in os.environ.get("P", "").split())}


def time_transcripts(
    corpus: Corpus, english: Model[PhoneDecoder], runtime: Runtime, progress: Progress
) -> tuple[Corpus, list[list[Aligned]]]:
    """The corpus with times for all its labels, and each transcribed file's alignments.

    The first rank aligns, so that all have the same labels and choose the same splits.
    """
    files: list[list[Aligned]] = []
    timed = corpus
    if runtime.rank == 0:
        timed, files = _timed(corpus, english, Runtime(runtime.device), progress)
    if runtime.ranks > 1:
        rows = [(u.id, [(s.start, s.end, s.label) for s in u.segments]) for u in timed.utterances]
        by_id = {u.id: u for u in corpus.utterances}
        timed = timed.holding(
            replace(by_id[name], segments=tuple(Segment(*values) for values in own))
            for name, own in runtime.from_first(rows)
        )
    return timed, files


def _timed(
    corpus: Corpus, english: Model[PhoneDecoder], runtime: Runtime, progress: Progress
) -> tuple[Corpus, list[list[Aligned]]]:
    untimed = [u for u in corpus.utterances if u.transcript]
    words = {word for u in untimed for word in u.words}
    said = (phones for word in words if not is_unknown(word) for phones in word.pronunciations)
    labels = set(corpus.label_counts()).union(*said)
    silence = silence_of(labels) or "sil"
    front_end = design_front_end(FeatureSettings(sample_rate=suitable_rate(corpus)))
    learner = _Learner(tuple(sorted(labels | {silence})), silence, front_end, runtime, progress)
    learnt_from = [u for u in corpus.utterances if u.split not in _HELD_OUT] or corpus.utterances

    if _are_english(labels):
        progress.say("aligning the transcripts with the English model")
        model = english
    else:
        progress.say("aligning the transcripts from a flat start")
        model = learner.trained(learner.flat_start(_at_most(_FLAT_START_MINUTES, learnt_from)))
    for _ in range(int(P["en" if model is english else "rounds"])):
        progress.say("training a small model on those times, and aligning again")
        model = learner.trained(learner.realigned(_at_most(_NETWORK_MINUTES, learnt_from), model))
    aligner = Aligner(model, Spelling(model.labels, words), runtime, refines=bool(P["refine"]))
    files = aligned_files(aligner, untimed, progress)
    return timed_corpus(corpus, chain.from_iterable(files), silence, _HELD_OUT), files


def _are_english(labels: Collection[str]) -> bool:
    """Another language's letters may all pass for CMU's phones, but not for so many of them."""
    phones = set(english_phones(labels).values())
    return phones <= CMU and len(phones) >= _FEWEST_ENGLISH_PHONES and not is_sampa(labels)


def _at_most(minutes: float, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
    """About so many, from all over the corpus."""
    return utterances[:: math.ceil(sum(u.labelled_seconds for u in utterances) / 60 / minutes)]


@dataclass(frozen=True)
class _Learner:
    labels: tuple[str, ...]
    silence: str
    front_end: FrontEnd
    runtime: Runtime
    progress: Progress

    def flat_start(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        labels = self.labels
        features = compute_features(utterances, self.front_end, progress=self.progress)
        frames = labelled_frames(features, [u.segments for u in utterances], labels, STATES)
        spelling = Spelling(labels, (word for u in utterances for word in u.words))
        timed = []
        untimed = []
        for u, rows, targets in zip(
            utterances, features.by_example(), frames.targets.split(features.lengths), strict=True
        ):
            if u.transcript:
                untimed.append(Untimed(rows.numpy(), [spelling.of(w).numbers for w in u.words]))
            else:
                timed.append((rows.numpy(), targets.numpy()))
        pause = labels.index(self.silence)
        found = iter(flat_start(untimed, timed, len(labels), pause, self.progress))
        hop = features.hop
        return [
            replace(
                u,
                segments=tuple(
                    Segment((example.first + a) * hop, (example.first + b) * hop, labels[phone])
                    for a, b, phone, *_ in next(found)
                    if phone != spelling.filler
                ),
            )
            if u.transcript
            else u
            for u, example in zip(utterances, features.examples, strict=True)
        ]

    def realigned(
        self, utterances: Sequence[Utterance], model: Model[PhoneDecoder]
    ) -> list[Utterance]:
        """Without those whose transcripts do not fit, unless that is most of them."""
        untimed = [u for u in utterances if u.transcript]
        spelling = Spelling(model.labels, (word for u in untimed for word in u.words))
        aligner = Aligner(model, spelling, self.runtime, refines=P["refine"] > 1)
        aligned = list(chain.from_iterable(aligned_files(aligner, untimed, self.progress)))
        fitting = [own for own in aligned if own.alignment.belongs()]
        kept = fitting if 2 * len(fitting) > len(aligned) else aligned
        return [u for u in utterances if not u.transcript] + [
            with_times(a, self.silence) for a in kept
        ]

    def trained(self, utterances: Sequence[Utterance]) -> Model[PhoneDecoder]:
        if not any(u.segments for u in utterances):
            raise DsnError(
                "its transcript, like the others, has more phones than its audio can hold. "
                "Check that they belong together.",
                utterances[0].source.path,
            )
        labels = self.labels
        features = compute_features(utterances, self.front_end, progress=self.progress)
        frames = labelled_frames(features, [u.segments for u in utterances], labels, STATES)
        epochs = min(max(_FRAMES_LEARNT / len(frames), _EPOCHS[0]), _EPOCHS[1])
        settings = _NETWORK.changed(epochs=(epochs,))
        data = TrainingData(frames, None, len(labels), STATES)
        network = grow(data, settings, runtime=self.runtime, progress=self.progress).stack(settings)
        counts = frames.targets[frames.targets >= 0].long().bincount(minlength=network.n_outputs)
        decoder = PhoneDecoder.count(counts.numpy(), [], len(labels))
        decoder = replace(decoder, prior_weight=P["pw"])
        return Model("phones", settings.preset, labels, STATES, network, self.front_end, decoder)
