"""Choosing whichever of train, dev and test a corpus does not give. The choice needs no seed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.records import SPLITS, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora import copies
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.recordings import bare
from dsn_speech.corpora.stretches import cut, keep_apart
from dsn_speech.formats.text import clean_label, name_key

_HELD_SHARE, _HELD_SHARE_OF_CLIPS = 0.1, 0.15
_FEWEST_SPEAKERS = 3
_FEWEST_SECONDS = 20


def choose_test_set(corpus: Corpus, settings: CorpusSettings) -> None:
    """Apply `test_speakers` or else `test_pattern`, before any recording is cut."""
    if settings.test_speakers:
        speakers = {name_key(u.speaker): u.speaker for u in corpus.utterances if u.speaker}
        for name in settings.test_speakers:
            if name_key(name) not in speakers:
                cure = suggest(name, speakers.values()) if speakers else "It names no speakers."
                raise DsnError(f"has no speaker {name!r} for test_speakers. {cure}", corpus.root)
        wanted = set(map(name_key, settings.test_speakers))
        held = [name_key(u.speaker) in wanted for u in corpus.utterances]
    elif settings.test_pattern:
        held = [_matches(u, settings.test_pattern, corpus) for u in corpus.utterances]
        if not any(held):
            raise DsnError(
                f"has nothing that matches test_pattern {settings.test_pattern!r}. Write a "
                f"pattern for names such as {corpus.utterances[0].id!r}.",
                corpus.root,
            )
    else:
        return
    for place, u in enumerate(corpus.utterances):
        otherwise = "dev" if u.split == "dev" else "train"
        corpus.utterances[place] = replace(u, split="test" if held[place] else otherwise)


def _matches(utterance: Utterance, pattern: str, corpus: Corpus) -> bool:
    """By its id or its recording's path, so that all the spans and turns of a file match."""
    names = [utterance.id]
    if utterance.source.path.is_relative_to(corpus.root):
        path = utterance.source.path.relative_to(corpus.root)
        names += [path.as_posix(), bare(path).as_posix()]
    return any(fnmatchcase(clean_label(name), clean_label(pattern)) for name in names)


def assign_splits(corpus: Corpus, settings: CorpusSettings, guard: float) -> None:
    """`guard` is how many seconds must part two splits within one recording."""
    identities = copies.identify(corpus.utterances)
    had_train = bool(corpus.split("train"))
    copies.drop_copies(corpus, identities)
    if had_train and not corpus.split("train") and not corpus.split(""):
        raise DsnError(
            "has nothing in train but copies of dev or test. Keep each recording in one split.",
            corpus.root,
        )
    given = {u.split for u in corpus.utterances} - {""}
    seconds = sum(u.labelled_seconds for u in corpus.utterances)
    if corpus.task == "phones" and seconds < _FEWEST_SECONDS:
        raise DsnError(
            f"has {seconds:.0f} s of labelled speech. Label at least {_FEWEST_SECONDS} s.",
            corpus.root,
        )
    if given and corpus.task == "clips":  # Such as noise files, which no list of clips names.
        loose = corpus.split("")
        for split in sorted(given - {"train"}):
            loose = _hold_out(loose, split, _own_id, _label, _HELD_SHARE, pool="")
        corpus.utterances = [u for u in corpus.utterances if u.split] + loose
    corpus.utterances = [u if u.split else replace(u, split="train") for u in corpus.utterances]
    trainable = corpus.label_counts("train").keys()
    for split in ("test", "dev"):
        if split not in given:
            _carve(corpus, split, seconds, identities)
    if corpus.task == "phones":
        _keep_apart(corpus, guard)
    copies.drop_overlaps(corpus, identities)
    if lost := sorted(trainable - corpus.label_counts("train").keys()):
        corpus.notes.append(
            f"{len(lost)} labels are too rare both to train on and to leave a held-out set, so "
            f"the model lacks them: {' '.join(lost[:20])}. Label more of each."
        )
    corpus.utterances.sort(key=lambda u: (u.id.rpartition("@")[0] or u.id, u.start))
    if settings.train_share < 1:
        _thin_train(corpus, settings.train_share)
    for split in SPLITS:
        if not corpus.split(split):
            raise DsnError(
                f"has nothing left for its {split} set. Add labelled recordings.", corpus.root
            )
    if "test" in given and corpus.speaker_rule("test") == "same speaker":
        trained, tested = ({u.speaker for u in corpus.split(split)} for split in ("train", "test"))
        shared = ", ".join(sorted(trained & tested - {""})[:10])
        corpus.notes.append(f"The given split has these speakers in both train and test: {shared}.")


def _keep_apart(corpus: Corpus, guard: float) -> None:
    """Train gives way, except with the last of its examples of a label."""
    kept, dropped = keep_apart(corpus.utterances, guard)
    trained = {s.label for u in kept if u.split == "train" for s in u.segments}
    if needed := corpus.label_counts("train").keys() - trained:
        sparing = keep_apart(corpus.utterances, guard, needed)
        if {u.split for u in sparing[0]} == {u.split for u in kept}:
            kept, dropped = sparing
    corpus.utterances, corpus.between_splits = kept, dropped
    if guard and (lost := sum(u.labelled_seconds for u in dropped)):
        corpus.notes.append(
            f"{lost:.0f} labelled seconds are left out, to keep the splits {guard:.1f} s apart."
        )


def _thin_train(corpus: Corpus, share: float) -> None:
    train = sorted(corpus.split("train"), key=lambda u: _shuffled(u.id))
    unused = {u.id for u in train[max(1, round(share * len(train))) :]}
    corpus.utterances = [u for u in corpus.utterances if u.id not in unused]
    corpus.notes.append(
        f"train_share leaves out {len(unused)} of {len(train)} training utterances."
    )


def _carve(corpus: Corpus, split: str, seconds: float, identities: copies.Identities) -> None:
    """Move part of train to `split`: speakers if there are enough, else clips or stretches."""
    train, others = corpus.split("train"), [u for u in corpus.utterances if u.split != "train"]
    speakers = {u.speaker for u in train} - {""}
    moved = None
    # Dev should resemble test, so it has the same voices as train if test does.
    if len(speakers) >= _FEWEST_SPEAKERS and not speakers & {u.speaker for u in others}:
        moved = _hold_out_speakers(train, split, corpus.task)
        if moved is None and corpus.task == "phones":
            corpus.notes.append(
                f"Holding out a speaker for {split} would leave some label untrained, so "
                "stretches are held out instead."
            )
    if moved is None and corpus.task == "clips":
        groups = copies.overlap_groups(train, identities)
        moved = _hold_out(train, split, lambda u: groups[u.id], _label, _HELD_SHARE_OF_CLIPS)
    elif moved is None:
        length = min(max(seconds / 20, 3), 15)
        stretches = [piece for u in train for piece in cut(u, length)]
        for keep_labels in (True, False):
            moved = _hold_out(
                stretches, split, _own_id, lambda u: None, _HELD_SHARE, keep_labels=keep_labels
            )
            if any(u.split == split for u in moved):
                break
    corpus.utterances = others + (moved or [])


def _hold_out_speakers(train: Sequence[Utterance], split: str, task: str) -> list[Utterance] | None:
    """None if that would leave a label untrained, as where the speaker is the class."""
    moved = _hold_out(
        train,
        split,
        lambda u: u.speaker or u.id,
        lambda u: not u.speaker,
        _HELD_SHARE if task == "phones" else _HELD_SHARE_OF_CLIPS,
        # Passing over a class's only speaker would leave that class untested.
        keep_labels=task == "phones",
    )
    labels = {s.label for u in train for s in u.segments}
    trained = {s.label for u in moved if u.split == "train" for s in u.segments}
    return moved if trained == labels and any(u.split == split for u in moved) else None


def _hold_out(
    utterances: Sequence[Utterance],
    split: str,
    unit: Callable[[Utterance], str],
    stratum: Callable[[Utterance], Hashable],
    share: float,
    *,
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
        wanted, biggest = share * sizes.total(), max(sizes, key=sizes.__getitem__)
        taken = sum(sizes[name] for name in sizes.keys() & held)
        candidates = sorted(sizes.keys() - {biggest}, key=_shuffled)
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


def _own_id(utterance: Utterance) -> str:
    return utterance.id


def _label(utterance: Utterance) -> str:
    return utterance.segments[0].label


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
