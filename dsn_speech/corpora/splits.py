"""Giving every utterance a split: the steps that timed labels and clips share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.records import SPLITS, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.copies import Identities, without_copies, without_overlaps
from dsn_speech.corpora.corpus import Corpus, TooSmallError
from dsn_speech.corpora.holding_out import shuffling_key
from dsn_speech.corpora.recordings import bare
from dsn_speech.formats.text import clean_label, name_key

# Fills the splits that are named, which the corpus does not give, from its other utterances.
FillSplits = Callable[[Corpus, Sequence[str], Identities], Corpus]


def require_two_labels(corpus: Corpus) -> None:
    if len(corpus.label_counts()) < 2:
        notes = " ".join(corpus.findings.notes)
        raise TooSmallError(f"has fewer than two usable labels. Add another. {notes}", corpus.root)


def with_chosen_test_set(corpus: Corpus, settings: CorpusSettings) -> Corpus:
    """Apply `test_speakers` or else `test_pattern`, before any recording is cut."""
    if settings.test_speakers:
        speakers = {name_key(u.speaker): u.speaker for u in corpus.utterances if u.speaker}
        for name in settings.test_speakers:
            if name_key(name) not in speakers:
                cure = suggest(name, speakers.values()) if speakers else "It names no speakers."
                raise DsnError(f"has no speaker {name!r} for test_speakers. {cure}", corpus.root)
        wanted = set(map(name_key, settings.test_speakers))
        chosen = [name_key(u.speaker) in wanted for u in corpus.utterances]
    elif settings.test_pattern:
        chosen = [_matches(u, settings.test_pattern, corpus) for u in corpus.utterances]
        if not any(chosen):
            raise DsnError(
                f"has nothing that matches test_pattern {settings.test_pattern!r}. Write a "
                f"pattern for names such as {corpus.utterances[0].id!r}.",
                corpus.root,
            )
    else:
        return corpus
    utterances = []
    for u, is_chosen in zip(corpus.utterances, chosen, strict=True):
        otherwise = "dev" if u.split == "dev" else "train"
        utterances.append(replace(u, split="test" if is_chosen else otherwise))
    return corpus.holding(utterances)


def _matches(utterance: Utterance, pattern: str, corpus: Corpus) -> bool:
    """By its id or its recording's path, so that all the spans and turns of a file match."""
    names = [utterance.id]
    if utterance.source.path.is_relative_to(corpus.root):
        path = utterance.source.path.relative_to(corpus.root)
        names += [path.as_posix(), bare(path).as_posix()]
    return any(fnmatchcase(clean_label(name), clean_label(pattern)) for name in names)


def with_all_splits(corpus: Corpus, train_share: float, fill_splits: FillSplits) -> Corpus:
    """No audio is in two splits, and none of them is empty."""
    recordings = list(dict.fromkeys(u.source.whole for u in corpus.utterances))
    identities = corpus.medium.identities(recordings)
    had_train = bool(corpus.split("train"))
    corpus = without_copies(corpus, identities)
    trainable = corpus.label_counts("train") + corpus.label_counts("")
    if had_train and not trainable:
        raise TooSmallError(
            "has nothing in train but copies of dev or test. Keep each recording in one split.",
            corpus.root,
        )
    missing = [split for split in ("test", "dev") if not corpus.split(split)]
    corpus = without_overlaps(fill_splits(corpus, missing, identities), identities)
    if lost := sorted(trainable.keys() - corpus.label_counts("train").keys()):
        corpus = corpus.noted(
            f"{len(lost)} labels are too rare both to train on and to leave a held-out set, so "
            f"the model lacks them: {' '.join(lost[:20])}. Label more of each."
        )
    corpus = corpus.holding(sorted(corpus.utterances, key=_recording_then_time))
    if train_share < 1:
        corpus = _with_less_train(corpus, train_share)
    for split in SPLITS:
        if not corpus.split(split):
            cause = f"has nothing left for its {split} set."
            raise TooSmallError(f"{cause} Add labelled recordings.", corpus.root)
    in_both = sorted(corpus.speakers("train") & corpus.speakers("test"))
    if in_both and "test" not in missing:
        names = ", ".join(in_both[:10])
        return corpus.noted(f"The given split has these speakers in both train and test: {names}.")
    return corpus


def with_rest_in_train(corpus: Corpus) -> Corpus:
    return corpus.holding(u if u.split else replace(u, split="train") for u in corpus.utterances)


def with_train_replaced(corpus: Corpus, utterances: Iterable[Utterance]) -> Corpus:
    return corpus.holding([*(u for u in corpus.utterances if u.split != "train"), *utterances])


def _recording_then_time(utterance: Utterance) -> tuple[str, float]:
    return utterance.id.rpartition("@")[0] or utterance.id, utterance.start


def _with_less_train(corpus: Corpus, share: float) -> Corpus:
    train = sorted(corpus.split("train"), key=lambda u: shuffling_key(u.id))
    unused = {u.id for u in train[max(1, round(share * len(train))) :]}
    return corpus.holding(u for u in corpus.utterances if u.id not in unused).noted(
        f"train_share leaves out {len(unused)} of {len(train)} training utterances."
    )
