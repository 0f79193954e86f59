"""Fitting a refiner to labelled boundaries: the shipped one, or one for a user's labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.threads import ahead
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.frontends.feature_set import FeatureSet
from dsn_speech.model.model import Model
from dsn_speech.networks.inference import frame_scores
from dsn_speech.networks.refiner import Boundaries
from dsn_speech.tasks.phones.aligning.boundaries import aligned_runs
from dsn_speech.tasks.phones.aligning.refining import Refiner, shipped_refiner
from dsn_speech.tasks.phones.reference import Reference
from dsn_speech.training.refiner import fit_weights

_FEWEST_BOUNDARIES = 300
_MOST_BOUNDARIES = 12_000
# Labels are precise if the shipped refiner leaves half of their boundaries within this.
_PRECISE_SECONDS = 0.0065
_STEPS = 250
_SPREADS = (0.008, 0.012, 0.02, 0.03)
_DEV_UTTERANCES = 40


def joined_examples(
    refiner: Refiner, recordings: Iterable[tuple[Tensor, Sequence[Segment]]]
) -> tuple[Tensor, Boundaries]:
    """Each recording's spectra and boundaries, end to end."""
    spectra = []
    boundaries = []
    frames = 0
    for own, segments in recordings:
        start, at, end, left, right = refiner.boundaries(segments)
        boundaries.append((start + frames, at + frames, end + frames, left, right))
        spectra.append(own)
        frames += len(own)
    return torch.cat(spectra), Boundaries(*map(torch.cat, zip(*boundaries, strict=True)))


def own_refiner(
    model: Model[PhoneDecoder], train: Sequence[Utterance], dev: FeatureSet, runtime: Runtime
) -> Refiner | None:
    """The shipped refiner, trained further on `train`. None if those labels are few or rough."""
    count = sum(len(u.segments) for u in train)
    if count < _FEWEST_BOUNDARIES:
        return None
    start = _with_rows_for(model.labels, shipped_refiner())
    some = train[:: 1 + count // _MOST_BOUNDARIES]
    by_source = [list(own) for _, own in groupby(some, lambda u: u.source)]
    spectra, truth = joined_examples(
        start,
        ahead(
            lambda own: (start.spectra(own[0].source), [s for u in own for s in u.segments]),
            by_source,
            lambda own: own[-1].end,
        ),
    )
    if len(truth.at) < _FEWEST_BOUNDARIES or not _are_precise(spectra, truth, start):
        return None
    fitted = replace(start, weights=fit_weights(start.weights, spectra, truth, _STEPS))
    return _with_best_spread(fitted, model, dev.first(_DEV_UTTERANCES), runtime)


def _with_rows_for(labels: tuple[str, ...], refiner: Refiner) -> Refiner:
    rows = {side: refiner.weights[side].repeat(len(labels) + 1, 1) for side in ("left", "right")}
    return replace(refiner, weights={**refiner.weights, **rows}, labels=labels)


def _are_precise(spectra: Tensor, truth: Boundaries, refiner: Refiner) -> bool:
    some = truth.some(slice(None, None, 1 + len(truth.at) // 2000))
    moves = refiner.likeliest_times(spectra, some) - some.at.numpy() * refiner.filters.hop
    return bool(np.median(abs(moves)) < _PRECISE_SECONDS)


def _with_best_spread(
    refiner: Refiner, model: Model[PhoneDecoder], dev: FeatureSet, runtime: Runtime
) -> Refiner:
    """A model that learnt precise labels is seldom far off, and so earns more trust."""
    candidates = [replace(refiner, spread=spread) for spread in _SPREADS]
    spectra_of = lru_cache(maxsize=1)(refiner.spectra)
    errors = np.zeros(len(candidates))
    all_scores = frame_scores(model.network, dev.by_example(), runtime)
    for example, scores in zip(dev.examples, all_scores, strict=True):
        reference = Reference(example, len(scores), dev.hop, model)
        for run in aligned_runs(reference, scores):
            spectra = spectra_of(example.utterance.source)
            errors += [sum(map(abs, run.refined(own, spectra).offsets())) for own in candidates]
    return candidates[errors.argmin()]
