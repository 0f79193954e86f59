"""Aligning the transcripts of many recordings, a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Source, Utterance
from dsn_speech.decoding.graph import Costs
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.batching import analysed_in_batches
from dsn_speech.tasks.phones.aligning.aligner import Aligner, Alignment, Job, Stretch


class Aligned(NamedTuple):
    """An utterance with a transcript, and what reading its audio had to say."""

    utterance: Utterance
    alignment: Alignment
    notes: tuple[str, ...] = ()


def align_recordings(
    aligner: Aligner, utterances: Iterable[Utterance], costs_of: Callable[[Utterance], Costs]
) -> Iterator[list[Aligned] | DsnError]:
    """For each file in turn: its utterances in their own order, or why it cannot be read."""
    by_file: dict[Path, dict[Source, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for u in utterances:
        by_file[u.source.path][u.source].append(u)
    by_source = {source: own for file in by_file.values() for source, own in file.items()}
    results = _each_source(aligner, by_source, costs_of)
    for file in by_file.values():
        parts = [next(results) for _ in file]
        faults = [part for part in parts if isinstance(part, DsnError)]
        found = [own for part in parts if not isinstance(part, DsnError) for own in part]
        found.sort(key=lambda own: own.utterance.source.start + own.utterance.start)
        yield faults[0] if faults else found


def _each_source(
    aligner: Aligner,
    by_source: dict[Source, list[Utterance]],
    costs_of: Callable[[Utterance], Costs],
) -> Iterator[list[Aligned] | DsnError]:
    def job(source: Source, recording: Recording) -> Job:
        stretches = [Stretch(u.start, u.end, u.words, costs_of(u)) for u in by_source[source]]
        return Job(source, recording, stretches)

    sources = iter(by_source)
    front_end = aligner.model.front_end.to(aligner.runtime.device)
    for batch in analysed_in_batches(by_source, front_end.analyse):
        own = list(islice(sources, len(batch)))
        jobs = [job(s, r) for s, r in zip(own, batch, strict=True) if isinstance(r, Recording)]
        outcomes = [item.notes if isinstance(item, Recording) else item for item in batch]
        batch.clear()  # It holds the features, which are large for a long file.
        found = iter(aligner.align(jobs))
        for source, notes in zip(own, outcomes, strict=True):
            if isinstance(notes, DsnError):
                yield notes
            else:
                pairs = zip(by_source[source], next(found), strict=True)
                yield [Aligned(u, alignment, notes) for u, alignment in pairs]
