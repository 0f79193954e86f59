"""What `train` hears in a few clips of each class: whether the classes are words, and how long."""

from collections import defaultdict
from collections.abc import Collection
from itertools import combinations, groupby
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from dsn_speech.core.records import BACKGROUND_CLASSES, Utterance
from dsn_speech.corpora.clips import class_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.inference import frame_scores
from dsn_speech.tasks.clips.keywords.shipped import ON_MFCCS, read_shipped
from dsn_speech.tasks.clips.speech_finder import seconds_spanned, speech_in_clips
from dsn_speech.tasks.scoring import edit_distance

_CLIPS_IN_ALL = 240
_CLIPS_A_CLASS = (3, 20)
_MOST_PAIRS = 2000
# Detectors see no more than this, and longer speech is a sentence.
LONGEST_KEYWORD_SECONDS = 2.5
# Two clips of a word share at least so many of their phones, and so many times more than two of
# different words do. Speakers and emotions fail the second test, and sounds the first.
_LEAST_ALIKE = 0.2
_MORE_ALIKE = 1.2
_MOST_PHONES = 60


class Sample(NamedTuple):
    """Of the classes that are not background.

    Attributes:
        within, across: The share of their phones that two clips have in common.
        seconds: The usual length of the speech in the longest class.
    """

    within: float
    across: float
    seconds: float

    @property
    def sounds_like_words(self) -> bool:
        is_short = self.seconds <= LONGEST_KEYWORD_SECONDS
        return is_short and self.within >= max(_LEAST_ALIKE, _MORE_ALIKE * self.across)


def sample_classes(corpus: Corpus, only: Collection[str] = ()) -> Sample:
    clips = _some_of_each(corpus, only)
    if not clips:
        return Sample(0.0, 0.0, 0.0)
    shipped = read_shipped(ON_MFCCS)
    features = compute_features(clips, design_front_end(shipped.features))

    def phones_in(scores: np.ndarray) -> list[str]:
        best = np.exp(scores).reshape(len(scores), len(shipped.phones), -1).sum(axis=2).argmax(1)
        lasting = [shipped.phones[phone] for phone, run in groupby(best) if len(list(run)) > 1]
        return [phone for phone, _ in groupby(lasting) if phone != "sil"][:_MOST_PHONES]

    heard = list(map(phones_in, frame_scores(Stack(shipped.blocks), features.by_example())))
    classes = list(map(class_of, clips))
    pairs = list(combinations(range(min(len(clips), _CLIPS_IN_ALL)), 2))
    within = [(a, b) for a, b in pairs if classes[a] == classes[b]]
    across = [(a, b) for a, b in pairs if classes[a] != classes[b]]

    def likeness(own: list[tuple[int, int]]) -> float:
        some = own[:: len(own) // _MOST_PAIRS + 1]
        return fmean([_in_common(heard[a], heard[b]) for a, b in some] or [0.0])

    seconds = defaultdict(list)
    for label, speech in zip(classes, speech_in_clips(clips, shipped.features), strict=True):
        seconds[label].append(seconds_spanned(speech))
    return Sample(likeness(within), likeness(across), max(map(median, seconds.values())))


def _some_of_each(corpus: Corpus, only: Collection[str]) -> list[Utterance]:
    """Class by class, and none from a test set."""
    by_class = defaultdict(list)
    for clip in corpus.utterances:
        label = class_of(clip)
        if clip.split != "test" and label not in BACKGROUND_CLASSES and (label in only or not only):
            by_class[label].append(clip)
    count = np.clip(_CLIPS_IN_ALL // max(len(by_class), 1), *_CLIPS_A_CLASS)
    rng = np.random.default_rng(0)
    return [own[n] for own in by_class.values() for n in rng.permutation(len(own))[:count]]


def _in_common(first: list[str], second: list[str]) -> float:
    longer = max(len(first), len(second))
    return 1 - edit_distance(first, second) / longer if longer else 0.0
