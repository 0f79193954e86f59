"""How far a model's aligned boundaries lie from those of the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import numpy as np

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import Segment
from dsn_speech.decoding.forced import NO_WORD, align_words
from dsn_speech.decoding.graph import STRICT
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.refining import Refiner
from dsn_speech.tasks.phones.aligning.spelling import pause_number
from dsn_speech.tasks.phones.reference import Reference, unbroken
from dsn_speech.tasks.targets import frame_span


class BoundaryScorer:
    """The phones are known to the aligner, but the pauses are not."""

    def __init__(self, model: Model[PhoneDecoder], refiner: Refiner | None):
        self._model = model
        self._refiner = refiner
        # A recording's utterances come one after another.
        self._spectra = refiner and lru_cache(maxsize=1)(refiner.spectra)

    def offsets(
        self, reference: Reference, scores: np.ndarray, refiner: Refiner | None = None
    ) -> list[float]:
        """Aligned minus reference times. Another `refiner` must read the same spectra."""
        model = self._model
        refiner = refiner or self._refiner
        likelihoods = model.decoder.aligning.likelihoods(scores)
        pause = pause_number(model.labels)
        costs = STRICT.favouring_silence(model.decoder.pause_bonus)
        offsets: list[float] = []
        parts = groupby(reference.segments, lambda s: s.label in reference.unseen)
        for run in (run for unseen, part in parts if not unseen for run in unbroken(list(part))):
            phones = [reference.numbers[s.label] for s in run if not is_silence(s.label)]
            whole = replace(run[0], end=run[-1].end)
            first, stop = frame_span(whole, reference.hop, reference.first, len(scores))
            if not 0 < len(phones) <= stop - first:
                continue
            words = [[[phone]] for phone in phones]
            timed = align_words(likelihoods[first:stop], words, model.states, pause, costs)
            aligned = [
                Segment(
                    reference.seconds(first + a), reference.seconds(first + b), model.labels[phone]
                )
                for a, b, phone, *_ in timed
            ]
            if refiner and self._spectra:
                aligned = refiner.refined(aligned, self._spectra(reference.utterance.source))
            spoken = [s for s, own in zip(aligned, timed, strict=True) if own.word != NO_WORD]
            offsets += _differences(spoken, run)
        return offsets


def _differences(aligned: Sequence[Segment], run: Sequence[Segment]) -> Iterator[float]:
    """Of each phone's start, and of its end if a pause follows. A run's own ends are given."""
    spoken = [s for s in run if not is_silence(s.label)]
    following = [*(s.start for s in spoken[1:]), run[-1].end]
    for found, truth, after in zip(aligned, spoken, following, strict=True):
        if truth is not run[0]:
            yield found.start - truth.start
        if truth.end < after:
            yield found.end - truth.end
