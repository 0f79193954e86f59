"""Choosing whichever of train, dev and test a corpus does not give. The choice needs no seed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from dsn_speech.corpora.corpus import Corpus, file_digest
from dsn_speech.corpora.stretches import cut, keep_apart
from dsn_speech.errors import DsnError, suggest
from dsn_speech.records import SPLITS, Utterance
from dsn_speech.settings import CorpusSettings

_HELD_SHARE, _HELD_SHARE_OF_CLIPS = 0.1, 0.15
_FEWEST_SPEAKERS = 3
_FEWEST_SECONDS = 20


def assign_splits(corpus: Corpus, settings: CorpusSettings, guard: float) -> None:
    """`guard` is how many seconds must part two splits within one recording."""
    _apply_choices(corpus, settings)
    given = {u.split for u in corpus.utterances} - {""}
    _handle_identical_files(corpus, drop=not given)
    seconds = sum(u.labelled_seconds for u in corpus.utterances)
    if corpus.task == "phones" and seconds < _FEWEST_SECONDS:
        raise DsnError(
            f"has {seconds:.0f} s of labelled speech. Label at least {_FEWEST_SECONDS} s.",
            corpus.root,
        )
    if given and corpus.task == "clips":  # Such as noise files, which no list of clips names.
        loose = corpus.split("")
        for split in sorted(given - {"train"}):
            loose = _hold_out(loose, split, _recording, _label, _HELD_SHARE, pool="")
        corpus.utterances = [u for u in corpus.utterances if u.split] + loose
    corpus.utterances = [u if u.split else replace(u, split="train") for u in corpus.utterances]
    for split in ("test", "dev"):
        if split not in given:
            _carve(corpus, split, seconds)
    if corpus.task == "phones":
        corpus.utterances, corpus.between_splits = keep_apart(corpus.utterances, guard)
        if lost := sum(u.labelled_seconds for u in corpus.between_splits):
            corpus.notes.append(
                f"{lost:.0f} labelled seconds are left out, to keep the splits {guard:.1f} s apart."
            )
    corpus.utterances.sort(key=lambda u: (u.id.rpartition("@")[0] or u.id, u.start))
    if settings.train_share < 1:
        train = sorted(corpus.split("train"), key=lambda u: _shuffled(u.id))
        unused = {u.id for u in train[max(1, round(settings.train_share * len(train))) :]}
        corpus.utterances = [u for u in corpus.utterances if u.id not in unused]
        corpus.notes.append(
            f"train_share leaves out {len(unused)} of {len(train)} training utterances."
        )
    for split in SPLITS:
        if not corpus.split(split):
            raise DsnError(
                f"has nothing left for its {split} set. Add labelled recordings.", corpus.root
            )
    if "test" in given and corpus.speaker_rule("test") == "same speaker":
        trained, tested = ({u.speaker for u in corpus.split(split)} for split in ("train", "test"))
        shared = ", ".join(sorted(trained & tested - {""})[:10])
        corpus.notes.append(f"The given split has these speakers in both train and test: {shared}.")


def _apply_choices(corpus: Corpus, settings: CorpusSettings) -> None:
    speakers = {u.speaker for u in corpus.utterances}
    for name in settings.test_speakers:
        if name not in speakers:
            raise DsnError(f"has no speaker {name!r}. {suggest(name, speakers)}", corpus.root)
    if settings.test_speakers or settings.test_pattern:
        for place, u in enumerate(corpus.utterances):
            if settings.test_speakers:
                held = u.speaker in settings.test_speakers
            else:
                held = fnmatchcase(u.id, settings.test_pattern)
            corpus.utterances[place] = replace(
                u, split="test" if held else "dev" * (u.split == "dev") or "train"
            )


def _handle_identical_files(corpus: Corpus, *, drop: bool) -> None:
    """Keep one of each identical recording. If the split was given, only report them."""
    sizes = {u.source.path: u.source.path.stat().st_size for u in corpus.utterances}
    common = Counter(sizes.values())
    digests = {
        path: file_digest(path) if common[size] > 1 else path for path, size in sizes.items()
    }
    first: dict[Hashable, Utterance] = {}
    kept = []
    for u in corpus.utterances:
        twin = first.setdefault(
            (digests[u.source.path], u.source.start, u.source.channel, u.start), u
        )
        if twin is not u and (drop or twin.split == u.split == "train"):
            corpus.left_out["copies of another recording were skipped"].append(u.id)
            continue
        if twin.split != u.split:
            corpus.left_out["recordings are identical to one in another split"].append(
                f"{u.id} = {twin.id}"
            )
        kept.append(u)
    corpus.utterances = kept


def _carve(corpus: Corpus, split: str, seconds: float) -> None:
    """Move part of train to `split`: speakers if there are enough, else clips or stretches."""
    train, others = corpus.split("train"), [u for u in corpus.utterances if u.split != "train"]
    share = _HELD_SHARE if corpus.task == "phones" else _HELD_SHARE_OF_CLIPS
    speakers = {u.speaker for u in train} - {""}
    # Dev should resemble test, so it has the same voices as train if test does.
    if len(speakers) >= _FEWEST_SPEAKERS and not speakers & {u.speaker for u in others}:
        moved = _hold_out(
            train, split, lambda u: u.speaker or _recording(u), lambda u: not u.speaker, share
        )
        # Where the speaker is the class, holding one out would leave its class untrained.
        if corpus.task == "phones" or {_label(u) for u in moved if u.split == "train"} == set(
            map(_label, train)
        ):
            corpus.utterances = others + moved
            return
    if corpus.task == "phones":
        length = min(max(seconds / 20, 3), 15)
        train = [piece for u in train for piece in cut(u, length)]
        corpus.utterances = others + _hold_out(train, split, _recording, lambda u: None, share)
    else:
        corpus.utterances = others + _hold_out(train, split, _recording, _label, share)


def _hold_out(
    utterances: Sequence[Utterance],
    split: str,
    unit: Callable[[Utterance], str],
    stratum: Callable[[Utterance], Hashable],
    share: float,
    pool: str = "train",
) -> list[Utterance]:
    """Move whole units from `pool` to `split` until it has about `share` of each stratum."""
    strata: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for u in utterances:
        if u.split == pool:
            strata[stratum(u)][unit(u)] += round(1000 * u.labelled_seconds)
    held = set()
    for sizes in strata.values():
        wanted, taken, biggest = share * sizes.total(), 0, max(sizes, key=sizes.__getitem__)
        candidates = sorted(sizes.keys() - {biggest}, key=_shuffled)
        for name in candidates:
            if taken + sizes[name] / 2 <= wanted:
                held.add(name)
                taken += sizes[name]
        if not taken or taken < wanted / 3:  # A scrap of a stretch is too little to score on.
            held.update([name for name in candidates if name not in held][:1])
    return [
        replace(u, split=split) if u.split == pool and unit(u) in held else u for u in utterances
    ]


def _recording(utterance: Utterance) -> str:
    return utterance.id


def _label(utterance: Utterance) -> str:
    return utterance.segments[0].label


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
