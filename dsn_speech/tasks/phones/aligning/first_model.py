"""A small model with which to align a corpus, trained from a flat start on its transcripts."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import silence_of
from dsn_speech.core.presets import preset
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import HELD_OUT, UNLABELLED, Utterance
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.timed import is_long
from dsn_speech.decoding.forced import NoRoomError
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.flat_start import STATES, Example, improve, spread_evenly
from dsn_speech.tasks.phones.aligning.sound_alikes import rough_timing
from dsn_speech.tasks.phones.aligning.spelling import Spelling
from dsn_speech.tasks.targets import labelled_frames
from dsn_speech.training.frames import Frames
from dsn_speech.training.growth import TrainingData, grow

# More speech than this would make it slower to train, and hardly better.
_MOST_MINUTES = 60
_NETWORK = preset(
    "tuned",
    passes="posteriors",
    blocks=1,
    layers=(1,),
    width=(256,),
    context=(-8, -4, -2, 0, 2, 4, 8),
    input_noise=0.5,
    batch_size=512,
    update="adamw",
    learning_rate=4e-3,
    precision="float32",
)
_FRAMES_LEARNT = 600_000
_FEWEST_EPOCHS = 2
_MOST_EPOCHS = 40
# A flat start that finds its way agrees on 30 to 70% of the speech, and one that is lost on 20%.
_LEAST_AGREEMENT = 0.25


def first_model(
    corpus: Corpus,
    labels: tuple[str, ...],
    english: Model[PhoneDecoder],
    runtime: Runtime,
    progress: Progress,
) -> Model[PhoneDecoder]:
    """It has the English model's MFCCs, and learns nothing from a given dev or test set."""
    utterances = [u for u in corpus.utterances if u.split not in HELD_OUT] or corpus.utterances
    minutes = sum(u.labelled_seconds for u in utterances) / 60
    some = utterances[:: math.ceil(minutes / _MOST_MINUTES)]
    frames = _flat_start(some, labels, english, runtime, progress)
    epochs = min(max(_FRAMES_LEARNT / len(frames), _FEWEST_EPOCHS), _MOST_EPOCHS)
    settings = _NETWORK.changed(epochs=(epochs,))
    data = TrainingData(frames, None, len(labels), STATES)
    network = grow(data, settings, runtime=runtime, progress=progress).stack(settings)
    counts = frames.targets[frames.targets >= 0].long().bincount(minlength=network.n_outputs)
    decoder = PhoneDecoder.count(counts.numpy(), [], len(labels))
    return Model("phones", settings.preset, labels, STATES, network, english.front_end, decoder)


def _flat_start(
    utterances: Sequence[Utterance],
    labels: tuple[str, ...],
    english: Model[PhoneDecoder],
    runtime: Runtime,
    progress: Progress,
) -> Frames:
    """A transcript that seems wrong gives no targets, or the network would learn it by heart."""
    features = compute_features(utterances, english.front_end, progress=progress)
    frames = labelled_frames(features, [u.segments for u in utterances], labels, STATES)
    spelling = Spelling(labels, (word for u in utterances for word in u.words))
    pause = labels.index(silence_of(labels) or "")
    examples = []
    all_targets = frames.targets.split(frames.lengths)
    for u, rows, targets in zip(utterances, features.by_example(), all_targets, strict=True):
        words = [spelling.of(word).numbers for word in u.words]
        example = Example(rows.numpy(), targets.numpy(), words)
        if words and is_long(u):
            (posteriors,) = english.posteriors([rows], runtime)
            with suppress(NoRoomError):
                timed = rough_timing(posteriors, english.labels, words, labels, STATES)
                example.take_times(timed, len(labels))
        elif words:
            spread_evenly(example, len(labels), pause)
        examples.append(example)
    agreements = improve(examples, len(labels), pause, progress)
    _require_found(utterances, agreements, frames.lengths)
    least = np.median(agreements) / 2
    for example, agreement in zip(examples, agreements, strict=True):
        if example.words and agreement < least:
            example.targets[:] = UNLABELLED
    return frames


def _require_found(
    utterances: Sequence[Utterance], agreements: np.ndarray, lengths: Sequence[int]
) -> None:
    """A flat start on sentences finds its way. On long recordings alone, it may never."""
    worst = utterances[int(agreements.argmin())].source.path
    if not agreements.any():
        cause = "its transcript, like the others, has more phones than its audio can hold."
        raise DsnError(f"{cause} Check that they belong together.", worst)
    are_long = np.average([bool(u.words) and is_long(u) for u in utterances], weights=lengths) > 0.5
    if are_long and np.average(agreements, weights=lengths) < _LEAST_AGREEMENT:
        raise DsnError(
            "its transcript could not be aligned from nothing, since the recordings are long. "
            "Check that they belong together. Then mark the sentences in a TextGrid or ELAN "
            "tier, or cut them into files of their own.",
            worst,
        )
