"""How far a model's aligned boundaries lie from those of the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from torch import Tensor

from dsn_speech.core.records import Segment
from dsn_speech.corpora.sentences import spoken
from dsn_speech.decoding.forced import align_words
from dsn_speech.decoding.graph import STRICT
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.refining import Refiner, refiner_of
from dsn_speech.tasks.phones.aligning.spelling import pause_number
from dsn_speech.tasks.phones.reference import Reference, unbroken
from dsn_speech.tasks.targets import frame_span


class AlignedRun(NamedTuple):
    """An unbroken run of labels, and the `aligned` phones and pauses for it."""

    truth: Sequence[Segment]
    aligned: Sequence[Segment]

    def refined(self, refiner: Refiner, spectra: Tensor) -> "AlignedRun":
        return self._replace(aligned=refiner.refined(self.aligned, spectra))

    def offsets(self) -> Iterator[float]:
        """Aligned minus true times: of each phone's start, and of its end if a pause follows.

        The run's own ends are given, and so do not count.
        """
        phones = spoken(self.truth)
        following = [*(s.start for s in phones[1:]), self.truth[-1].end]
        for found, truth, after in zip(spoken(self.aligned), phones, following, strict=True):
            if truth is not self.truth[0]:
                yield found.start - truth.start
            if truth.end < after:
                yield found.end - truth.end


def aligned_runs(reference: Reference, scores: np.ndarray) -> Iterator[AlignedRun]:
    """Not yet refined. The phones are known to the aligner, but the pauses are not."""
    model: Model[PhoneDecoder] = reference.model
    likelihoods = model.decoder.aligning.likelihoods(scores)
    pause = pause_number(model.labels)
    costs = STRICT.favouring_silence(model.decoder.pause_bonus)
    parts = groupby(reference.segments, lambda s: s.label in reference.unseen)
    for run in (run for unseen, part in parts if not unseen for run in unbroken(list(part))):
        words = [[[reference.numbers[s.label]]] for s in spoken(run)]
        whole = replace(run[0], end=run[-1].end)
        first, stop = frame_span(whole, reference.hop, reference.first, len(scores))
        if not 0 < len(words) <= stop - first:
            continue
        timed = align_words(likelihoods[first:stop], words, model.states, pause, costs)
        aligned = [
            Segment(reference.seconds(first + a), reference.seconds(first + b), model.labels[phone])
            for a, b, phone, *_ in timed
        ]
        yield AlignedRun(run, aligned)


class BoundaryScorer:
    """Aligns as `align` would, with the model's refiner."""

    def __init__(self, model: Model[PhoneDecoder]):
        self._refiner = refiner_of(model)
        # A recording's utterances come one after another.
        self._spectra = self._refiner and lru_cache(maxsize=1)(self._refiner.spectra)

    def offsets(self, reference: Reference, scores: np.ndarray) -> Iterator[float]:
        for run in aligned_runs(reference, scores):
            if self._refiner and self._spectra:
                run = run.refined(self._refiner, self._spectra(reference.utterance.source))
            yield from run.offsets()
