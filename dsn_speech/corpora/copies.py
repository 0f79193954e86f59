"""Utterances that share audio: copies of one recording, and overlapping spans of it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from dsn_speech.core.records import SPLITS, Source, Utterance
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.spans import ROUNDING, Spans

# For each whole source, something that is equal just for those with the same samples.
Identities = Mapping[Source, Hashable]

# A chain of overlapping clips is held out in pieces, if it is over this share of the corpus.
_LARGEST_GROUP_SHARE = 0.05
_SMALLEST_GROUP_LIMIT = 8
_HELD_OUT = ("test", "dev")
_KEPT_FIRST = (*_HELD_OUT, "train", "")
_IN_ANOTHER_SPLIT = "recordings are identical to one in another split, which alone keeps them"


def without_copies(corpus: Corpus, identities: Identities) -> Corpus:
    """Keep one of each identical utterance. Train gives way to dev, and both to test.

    Copies within a given dev or test set stay, so that it is scored as its makers meant.
    """
    log = Log()
    first: dict[Hashable, Utterance] = {}
    kept = dict(enumerate(corpus.utterances))
    voices = {}
    for place, u in sorted(kept.items(), key=lambda item: _KEPT_FIRST.index(item[1].split)):
        span = (round(u.source.start + time, 3) for time in (u.start, u.end))
        twin = first.setdefault((identities[u.source.whole], *span), u)
        if twin is u or (twin.split == u.split and u.split in _HELD_OUT):
            continue
        del kept[place]
        if twin.split in _HELD_OUT:
            log.count(_IN_ANOTHER_SPLIT, f"{u.id} = {twin.id}")
            voices[twin.id] = u.speaker or twin.speaker
        else:
            log.count("copies of another recording were skipped", u.id)
    # A copy filed under another name is still that speaker, who must not pass for an unseen one.
    renamed = (replace(u, speaker=voices.get(u.id, u.speaker)) for u in kept.values())
    return corpus.holding(renamed).logged(log)


def overlap_groups(utterances: Sequence[Utterance], identities: Identities) -> dict[str, str]:
    """For each id, the id that leads its group. Overlapping utterances share a group."""
    limit = max(_SMALLEST_GROUP_LIMIT, _LARGEST_GROUP_SHARE * len(utterances))
    leaders = {}
    for own in _by_recording(utterances, identities):
        group: list[Utterance] = []
        reached = 0.0
        for u in sorted(own, key=lambda u: u.labelled_span):
            start, end = u.labelled_span
            if start > reached - ROUNDING or len(group) >= limit:
                group = []
            group.append(u)
            leaders[u.id] = group[0].id
            reached = max(reached, end)
    return leaders


def without_overlaps(corpus: Corpus, identities: Identities) -> Corpus:
    """Where spans in two splits overlap, train gives way to dev, and both to test."""
    dropped = set()
    for own in _by_recording(corpus.utterances, identities):
        placed: set[tuple[float, float]] = set()
        for split in reversed(SPLITS):
            taken = Spans(placed)
            spans = {u.id: u.labelled_span for u in own if u.split == split}
            dropped |= {name for name, span in spans.items() if taken.overlaps(*span)}
            placed |= {span for name, span in spans.items() if name not in dropped}
    log = Log()
    for name in sorted(dropped):
        log.count("spans that overlap one in a held-out set were left out", name)
    return corpus.holding(u for u in corpus.utterances if u.id not in dropped).logged(log)


def _by_recording(
    utterances: Iterable[Utterance], identities: Identities
) -> Iterable[list[Utterance]]:
    groups = defaultdict(list)
    for u in utterances:
        groups[identities[u.source.whole]].append(u)
    return groups.values()
