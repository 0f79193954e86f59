"""Deciding what the gaps between timed labels mean."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from dsn_speech.core.phone_sets import is_silence, silence_of
from dsn_speech.core.records import LONGEST_PAUSE, Segment, Utterance
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.media import ENERGY_HOP
from dsn_speech.corpora.spans import ROUNDING, Spans

_SHORTEST_PAUSE = 0.02
_QUIET_DB = 15.0


def with_pauses(
    corpus: Corpus, empty: str, corrections: Mapping[Path, Sequence[Segment]] | None = None
) -> Corpus:
    """Gaps labelled as silence: all if `empty` is "silence", or the short, quiet ones if "auto".

    A gap beside one of a recording's `corrections` holds untouched guesses, and is no pause.
    """
    if empty == "ignore":
        return corpus
    log = Log()
    silence = silence_of(corpus.label_counts()) or "sil"
    # A recording's turns come one after another.
    energy_of = lru_cache(maxsize=1)(corpus.medium.energy)

    def pauses_in(u: Utterance) -> list[tuple[float, float]]:
        gaps = Spans.of(u.segments).gaps(u.start, u.end)
        if own := corrections and corrections.get(u.source.path):
            near = Spans((s.start - 2 * ROUNDING, s.end + 2 * ROUNDING) for s in own)
            gaps = [gap for gap in gaps if not near.overlaps(*gap, margin=0)]
        if empty == "silence":
            return gaps
        short = [
            (start, end) for start, end in gaps if _SHORTEST_PAUSE <= end - start <= LONGEST_PAUSE
        ]
        energy = energy_of(u.source) if short else None
        return [] if energy is None else _quiet(short, u, energy)

    utterances = []
    for u in corpus.utterances:
        pauses = []
        with log.checking():
            pauses = pauses_in(u) if u.segments else []
        utterances.append(_with_silences(u, pauses, silence) if pauses else u)
    return corpus.holding(utterances).logged(log)


def _with_silences(
    utterance: Utterance, gaps: list[tuple[float, float]], silence: str
) -> Utterance:
    segments: list[Segment] = []
    pauses = [Segment(first, last, "") for first, last in gaps]
    for s in sorted([*utterance.segments, *pauses], key=lambda s: s.start):
        before = segments[-1] if segments and segments[-1].end == s.start else None
        # A pause beside a labelled silence is part of it, not a second token.
        if before and not (before.label and s.label) and is_silence(before.label or s.label):
            segments[-1] = replace(before, end=s.end, label=before.label or s.label)
        else:
            segments.append(s)
    return replace(
        utterance, segments=tuple(s if s.label else replace(s, label=silence) for s in segments)
    )


def _quiet(
    spans: list[tuple[float, float]], utterance: Utterance, energy: np.ndarray
) -> list[tuple[float, float]]:
    """The spans whose loudest 50 ms, edges aside, is well below the labelled speech."""

    def during(start: float, end: float) -> np.ndarray:
        first = min(int(start / ENERGY_HOP), len(energy) - 1)
        return energy[first : max(first + 1, int(end / ENERGY_HOP))]

    speech = [during(s.start, s.end) for s in utterance.segments if not is_silence(s.label)]
    limit = np.concatenate(speech or [energy]).mean() * 10 ** (-_QUIET_DB / 10)
    quiet = []
    for start, end in spans:
        edge = min(0.05, (end - start) / 3)
        inside = during(start + edge, end - edge)
        width = min(5, len(inside))
        if np.convolve(inside, np.ones(width) / width, "valid").max() < limit:
            quiet.append((start, end))
    return quiet
