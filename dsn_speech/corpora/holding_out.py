"""Moving part of train to dev or test. The choice follows from names alone, and needs no seed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from dsn_speech.core.records import Utterance
from dsn_speech.corpora.corpus import Corpus

_FEWEST_SPEAKERS = 3


def has_speakers_to_spare(corpus: Corpus) -> bool:
    """Dev should resemble test, so it has the same voices as train if test does."""
    speakers = corpus.speakers("train")
    held_out = corpus.speakers("dev") | corpus.speakers("test")
    return len(speakers) >= _FEWEST_SPEAKERS and not speakers & held_out


def hold_out_speakers(
    train: Sequence[Utterance], split: str, share: float, *, keep_labels: bool
) -> list[Utterance] | None:
    """None if that would leave a label untrained, as where the speaker is the class."""
    moved = hold_out(
        train,
        split,
        share,
        unit=lambda u: u.speaker or u.id,
        stratum=lambda u: not u.speaker,
        keep_labels=keep_labels,
    )
    labels = {s.label for u in train for s in u.segments}
    trained = {s.label for u in moved if u.split == "train" for s in u.segments}
    return moved if trained == labels and any(u.split == split for u in moved) else None


def hold_out(
    utterances: Sequence[Utterance],
    split: str,
    share: float,
    *,
    unit: Callable[[Utterance], str] = lambda u: u.id,
    stratum: Callable[[Utterance], Hashable] = lambda u: None,
    pool: str = "train",
    keep_labels: bool = True,
) -> list[Utterance]:
    """Move whole units from `pool` to `split` until it has about `share` of each stratum.

    With `keep_labels`, the last unit in `pool` that has some label stays there.
    """
    strata: dict[Hashable, Counter[str]] = defaultdict(Counter)
    labels_in: dict[str, set[str]] = defaultdict(set)
    for u in utterances:
        if u.split == pool:
            strata[stratum(u)][unit(u)] += round(1000 * u.labelled_seconds)
            labels_in[unit(u)].update(s.label for s in u.segments)
    units_with = Counter(label for labels in labels_in.values() for label in labels)
    held: set[str] = set()

    def hold(name: str) -> bool:
        if name in held or (keep_labels and any(units_with[k] == 1 for k in labels_in[name])):
            return False
        held.add(name)
        units_with.subtract(labels_in[name])
        return True

    for sizes in strata.values():
        wanted = share * sizes.total()
        biggest = max(sizes, key=sizes.__getitem__)
        taken = sum(sizes[name] for name in sizes.keys() & held)
        candidates = sorted(sizes.keys() - {biggest}, key=shuffling_key)
        for name in candidates:
            if taken + sizes[name] / 2 <= wanted and hold(name):
                taken += sizes[name]
        if not taken or taken < wanted / 3:  # A scrap of a stretch is too little to score on.
            for name in candidates:
                if hold(name):
                    break
    return [
        replace(u, split=split) if u.split == pool and unit(u) in held else u for u in utterances
    ]


def shuffling_key(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
