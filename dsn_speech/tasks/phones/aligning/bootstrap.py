"""Timing a corpus's transcripts before there is a model of it: align, train, and align again."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import CMU, english_phones, is_sampa, silence_of
from dsn_speech.core.presets import preset
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.words.lexicon import is_unknown
from dsn_speech.decoding.fit import poor_among
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.aligner import Aligner
from dsn_speech.tasks.phones.aligning.flat_start import STATES, Example, flat_start
from dsn_speech.tasks.phones.aligning.spelling import Spelling
from dsn_speech.tasks.phones.aligning.timing import aligned_files, timed_corpus
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.tasks.sizing import suitable_rate
from dsn_speech.tasks.targets import labelled_frames
from dsn_speech.training.growth import TrainingData, grow

_HELD_OUT = ("dev", "test")
_FEWEST_ENGLISH_PHONES = 30
# More speech than this would make an aligner slower to train, and hardly better.
_MOST_MINUTES = 60
# It is small and its input noisy, so that it cannot learn the first alignment by heart.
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
_EPOCHS = (2, 40)
_PRIOR_WEIGHT = 0.5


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
    if _are_english(labels):
        progress.say("aligning the transcripts with the English model")
        model = english
    else:
        progress.say("aligning the transcripts from a flat start, then with a small first model")
        model = _first_model(corpus, tuple(sorted(labels | {silence})), runtime, progress)
    files = aligned_files(Aligner(model, Spelling(model.labels, words), runtime), untimed, progress)
    poor_fit = poor_among([own.alignment.fit for file in files for own in file])
    files = [
        [own._replace(alignment=replace(own.alignment, poor_fit=poor_fit)) for own in file]
        for file in files
    ]
    return timed_corpus(corpus, chain.from_iterable(files), silence, _HELD_OUT), files


def _are_english(labels: Collection[str]) -> bool:
    """Another language's letters may all pass for CMU's phones, but not for so many of them."""
    phones = set(english_phones(labels).values())
    return phones <= CMU and len(phones) >= _FEWEST_ENGLISH_PHONES and not is_sampa(labels)


def _first_model(
    corpus: Corpus, labels: tuple[str, ...], runtime: Runtime, progress: Progress
) -> Model[PhoneDecoder]:
    """One block, trained on a flat start's states, from all over the corpus."""
    utterances = [u for u in corpus.utterances if u.split not in _HELD_OUT] or corpus.utterances
    minutes = sum(u.labelled_seconds for u in utterances) / 60
    some = utterances[:: math.ceil(minutes / _MOST_MINUTES)]
    front_end = design_front_end(FeatureSettings(sample_rate=suitable_rate(corpus)))
    features = compute_features(some, front_end, progress=progress)
    frames = labelled_frames(features, [u.segments for u in some], labels, STATES)
    spelling = Spelling(labels, (word for u in some for word in u.words))
    examples = [
        Example(rows.numpy(), targets.numpy(), [spelling.of(word).numbers for word in u.words])
        for u, rows, targets in zip(
            some, features.by_example(), frames.targets.split(frames.lengths), strict=True
        )
    ]
    flat_start(examples, len(labels), labels.index(silence_of(labels) or ""), progress)
    if not frames.labelled():
        raise DsnError(
            "its transcript, like the others, has more phones than its audio can hold. "
            "Check that they belong together.",
            some[0].source.path,
        )
    epochs = min(max(_FRAMES_LEARNT / len(frames), _EPOCHS[0]), _EPOCHS[1])
    settings = _NETWORK.changed(epochs=(epochs,))
    data = TrainingData(frames, None, len(labels), STATES)
    network = grow(data, settings, runtime=runtime, progress=progress).stack(settings)
    counts = frames.targets[frames.targets >= 0].long().bincount(minlength=network.n_outputs)
    decoder = PhoneDecoder.count(counts.numpy(), [], len(labels))
    decoder = replace(decoder, prior_weight=_PRIOR_WEIGHT)
    return Model("phones", settings.preset, labels, STATES, network, front_end, decoder)
