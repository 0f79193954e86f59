"""A corpus of timed labels, and its splits: by speaker, or else by stretches of each recording."""

from collections.abc import Sequence
from dataclasses import replace

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.corpus import Corpus, TooSmallError
from dsn_speech.corpora.holding_out import has_speakers_to_spare, hold_out, hold_out_speakers
from dsn_speech.corpora.splits import (
    require_two_labels,
    with_all_splits,
    with_chosen_test_set,
    with_rest_in_train,
    with_train_replaced,
)
from dsn_speech.corpora.stretches import cut, keep_apart

_LONGEST_UTTERANCE_SECONDS = 40.0
_STRETCH_SECONDS = 10.0
_FEWEST_SECONDS = 20
_HELD_SHARE = 0.1


def is_long(utterance: Utterance) -> bool:
    """Whether it is much longer than any sentence."""
    return utterance.end - utterance.start > _LONGEST_UTTERANCE_SECONDS


class TimedCorpus(Corpus):
    task = "phones"

    def in_short_utterances(self) -> Corpus:
        utterances = []
        for u in self.utterances:
            utterances += cut(u, _STRETCH_SECONDS) if is_long(u) else [u]
        return self.holding(utterances)

    def with_splits(self, settings: CorpusSettings, guard: float) -> Corpus:
        if settings.words:
            raise DsnError("has timed labels, but corpus.words is for clips. Use `map`.", self.root)
        if settings.refit:
            raise DsnError("has timed labels, but corpus.refit is for clips. Drop it.", self.root)
        require_two_labels(self)
        corpus = with_chosen_test_set(self, settings).in_short_utterances()
        return with_all_splits(
            corpus,
            settings.train_share,
            lambda corpus, missing, identities: _kept_apart(_filled(corpus, missing), guard),
        )


def _filled(corpus: Corpus, missing: Sequence[str]) -> Corpus:
    seconds = sum(u.labelled_seconds for u in corpus.utterances)
    if seconds < _FEWEST_SECONDS:
        cause = f"has {seconds:.0f} s of labelled speech."
        raise TooSmallError(f"{cause} Label at least {_FEWEST_SECONDS} s.", corpus.root)
    corpus = with_rest_in_train(corpus)
    for split in missing:
        train = corpus.split("train")
        moved = None
        if has_speakers_to_spare(corpus):
            moved = hold_out_speakers(train, split, _HELD_SHARE, keep_labels=True)
            if moved is None:
                corpus = corpus.noted(
                    f"Holding out a speaker for {split} would leave some label untrained, so "
                    "stretches are held out instead."
                )
        stretch_seconds = min(max(seconds / 20, 3), 15)
        moved = moved or _hold_out_stretches(train, split, stretch_seconds)
        corpus = with_train_replaced(corpus, moved)
    return corpus


def _hold_out_stretches(train: Sequence[Utterance], split: str, seconds: float) -> list[Utterance]:
    stretches = [piece for u in train for piece in cut(u, seconds)]
    moved = hold_out(stretches, split, _HELD_SHARE)
    if any(u.split == split for u in moved):
        return moved
    return hold_out(stretches, split, _HELD_SHARE, keep_labels=False)


def _kept_apart(corpus: Corpus, guard: float) -> Corpus:
    """Train gives way, except with the last of its examples of a label."""
    kept, dropped = keep_apart(corpus.utterances, guard)
    trained = {s.label for u in kept if u.split == "train" for s in u.segments}
    if needed := corpus.label_counts("train").keys() - trained:
        spared, others = keep_apart(corpus.utterances, guard, needed)
        if {u.split for u in spared} == {u.split for u in kept}:
            kept, dropped = spared, others
    corpus = replace(corpus.holding(kept), between_splits=tuple(dropped))
    if guard and (lost := round(sum(u.labelled_seconds for u in dropped))):
        return corpus.noted(
            f"{lost} labelled seconds are left out, to keep the splits {guard:.1f} s apart."
        )
    return corpus
