"""A corpus of whole clips, and its splits: by speaker, or else a share of each class."""

import random
from collections.abc import Sequence
from dataclasses import replace

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import (
    BACKGROUND_CLASSES,
    HELD_OUT,
    OTHER_SPEECH,
    Segment,
    Source,
    Utterance,
)
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.copies import Identities, overlap_groups, without_overlaps
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.holding_out import has_speakers_to_spare, hold_out, hold_out_speakers
from dsn_speech.corpora.splits import (
    require_two_labels,
    with_all_splits,
    with_chosen_test_set,
    with_rest_in_train,
    with_train_replaced,
)
from dsn_speech.formats import audio
from dsn_speech.formats.text import clean_label

_FEWEST_CLIPS = 3
_HELD_SHARE = 0.15
# Of clips that the given splits do not cover, such as noise files that no list names.
_HELD_SHARE_OF_UNLISTED = 0.1


class ClipCorpus(Corpus):
    task = "clips"

    def with_splits(self, settings: CorpusSettings, guard: float) -> Corpus:
        corpus = _with_only_words(self, settings.words) if settings.words else self
        corpus = _without_tiny_classes(corpus)
        if settings.classes != "words" or not corpus.utterances:  # One keyword is enough.
            require_two_labels(corpus)
        fill = _filled_for_refit if settings.refit and settings.train_share == 1 else _filled
        corpus = with_all_splits(with_chosen_test_set(corpus, settings), settings.train_share, fill)
        has_more = len(corpus.for_refit) > len(corpus.split("train"))
        return corpus if has_more else replace(corpus, for_refit=())

    def label_summary(self) -> list[str]:
        counts = sorted(self.label_counts().items())
        return ["clips: " + ", ".join(f"{label} {count}" for label, count in counts)]


def clip_of(name: str, source: Source, label: str, speaker: str = "", split: str = "") -> Utterance:
    whole = audio.probe(source).duration
    end = whole if source.end is None else source.end
    if not 0 <= source.start < min(end, whole) or end > whole + LABEL_OVERRUN_SECONDS:
        raise DsnError(
            f"lasts {whole:g} s, so it has no span from {source.start:g} s to {end:g} s. "
            "Fix the times.",
            source.path,
        )
    length = min(end, whole) - source.start
    return Utterance(name, source, 0.0, length, (Segment(0.0, length, label),), speaker, split)


def class_of(clip: Utterance) -> str:
    return clip.segments[0].label


def _with_only_words(corpus: Corpus, given: Sequence[str]) -> Corpus:
    """Classes that are not among the `given` words are merged, as other speech."""
    counts = corpus.label_counts()
    words = [clean_label(word) for word in given]
    for word in words:
        if word not in counts and word not in BACKGROUND_CLASSES:
            raise DsnError(
                f"has no class {word!r}, which corpus.words names. {suggest(word, counts)}",
                corpus.root,
            )
    kept_classes = {*words, *BACKGROUND_CLASSES}
    clips = [u for u in corpus.utterances if class_of(u) in kept_classes]
    others = [u for u in corpus.utterances if class_of(u) not in kept_classes]
    mapping = {**corpus.mapping, **{class_of(u): OTHER_SPEECH for u in others}}
    # Other words outnumber any keyword many times over, and would swamp the score.
    random.Random(0).shuffle(others)
    room = max(counts[word] for word in words)
    for u in others[:room]:
        clips.append(replace(u, segments=(replace(u.segments[0], label=OTHER_SPEECH),)))
    log = Log()
    for u in others[room:]:
        log.count("clips of other words were left out, for balance", u.id)
    return replace(corpus.holding(clips), mapping=mapping).logged(log)


def _without_tiny_classes(corpus: Corpus) -> Corpus:
    counts = corpus.label_counts()
    notes = [
        f"Class {label!r} has {count} of the {_FEWEST_CLIPS} clips needed and is left out."
        for label, count in counts.items()
        if count < _FEWEST_CLIPS
    ]
    clips = (u for u in corpus.utterances if counts[class_of(u)] >= _FEWEST_CLIPS)
    return corpus.holding(clips).noted(*notes)


def _filled(corpus: Corpus, missing: Sequence[str], identities: Identities) -> Corpus:
    unlisted = corpus.split("")
    for split in HELD_OUT:
        if split not in missing:
            unlisted = hold_out(unlisted, split, _HELD_SHARE_OF_UNLISTED, stratum=class_of, pool="")
    listed = [u for u in corpus.utterances if u.split]
    corpus = with_rest_in_train(corpus.holding(listed + unlisted))
    for split in missing:
        corpus = with_train_replaced(corpus, _hold_out_clips(corpus, split, identities))
    return corpus


def _filled_for_refit(corpus: Corpus, missing: Sequence[str], identities: Identities) -> Corpus:
    outside_given_sets = without_overlaps(with_rest_in_train(corpus), identities).split("train")
    return replace(_filled(corpus, missing, identities), for_refit=tuple(outside_given_sets))


def _hold_out_clips(corpus: Corpus, split: str, identities: Identities) -> list[Utterance]:
    train = corpus.split("train")
    # Passing over a class's only speaker, to keep its label in train, would leave it untested.
    if has_speakers_to_spare(corpus) and (
        moved := hold_out_speakers(train, split, _HELD_SHARE, keep_labels=False)
    ):
        return moved
    groups = overlap_groups(train, identities)
    return hold_out(train, split, _HELD_SHARE, unit=lambda u: groups[u.id], stratum=class_of)
