"""Checking timed labels against their audio, and deciding what the gaps between them mean."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.phone_sets import is_silence, silence_of
from dsn_speech.core.records import LONGEST_PAUSE, Segment, Source, Utterance
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.spans import ROUNDING, Spans
from dsn_speech.formats import audio

_SHORTEST_PAUSE = 0.02
_QUIET_DB = 15.0
_ENERGY_HOP = 0.01


def checked(
    segments: Iterable[Segment], duration: float, path: Path, corpus: Corpus
) -> tuple[Segment, ...]:
    """Labelled segments in order, inside the audio, with no overlaps. Faults go to `corpus`."""
    kept: list[Segment] = []
    for s in sorted(segments, key=lambda s: (s.start, s.end)):
        cause = None
        if s.end < s.start or s.start < -ROUNDING:
            cause = f"runs from {s.start:g} s to {s.end:g} s. Give 0 <= start < end."
        elif not s.label:
            continue
        elif s.end > duration + LABEL_OVERRUN_SECONDS:
            cause = (
                f"ends at {s.end:g} s, but the audio lasts {duration:g} s. "
                "Check that the labels belong to this recording, and that it was not cut."
            )
        elif s.end <= s.start or s.start > duration - ROUNDING:
            corpus.left_out["labels with no duration were skipped"].append(_place(path, s))
        elif kept and (s.start < kept[-1].end - ROUNDING or s.end <= kept[-1].end):
            before = f"line {kept[-1].line}" if kept[-1].line else repr(kept[-1].label[:40])
            cause = f"starts at {s.start:g} s, before {before} ends. Remove the overlap."
        else:
            reached = kept[-1].end if kept else 0.0
            if s.end > duration + ROUNDING:
                corpus.left_out["labels were trimmed to the end of the audio"].append(
                    _place(path, s)
                )
            start = reached if s.start < reached + ROUNDING else s.start
            end = duration if s.end > duration - ROUNDING else s.end
            kept.append(s if (start, end) == (s.start, s.end) else replace(s, start=start, end=end))
        if cause:
            corpus.problems.append(DsnError(f"{s.label[:40]!r} {cause}", path, s.line))
            if s.end > duration + LABEL_OVERRUN_SECONDS:
                break  # Every later label would repeat the complaint.
    if len(kept) > 2 and np.median([s.duration for s in kept]) < ROUNDING:
        raise DsnError("most labels last under a millisecond. Check the unit of the times.", path)
    return tuple(kept)


def _place(path: Path, segment: Segment) -> str:
    return f"{path}:{segment.line}" if segment.line else f"{path} at {segment.start:g} s"


def add_pauses(corpus: Corpus, *, only_quiet: bool) -> None:
    """Label the gaps as silence: all of them, or only the short and quiet ones."""
    silence = silence_of(corpus.label_counts()) or "sil"
    energy_of = lru_cache(maxsize=1)(_energy)  # A recording's turns come one after another.
    for place, u in enumerate(corpus.utterances):
        with corpus.checking():
            gaps = Spans((s.start, s.end) for s in u.segments).gaps(u.start, u.end)
            if only_quiet:
                gaps = [gap for gap in gaps if _SHORTEST_PAUSE <= gap[1] - gap[0] <= LONGEST_PAUSE]
            if gaps and u.segments:
                gaps = _quiet(gaps, u, energy_of(u.source)) if only_quiet else gaps
                corpus.utterances[place] = _with_pauses(u, gaps, silence)


def _with_pauses(utterance: Utterance, gaps: list[tuple[float, float]], silence: str) -> Utterance:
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


def _energy(source: Source) -> np.ndarray:
    rate = 16000
    size, rest, parts = round(_ENERGY_HOP * rate), np.empty(0, np.float32), []
    reader = audio.Reader(source)
    for block in audio.resample(reader, reader.rate, rate):
        frames, rest = np.split(
            np.concatenate([rest, block]), [(len(rest) + len(block)) // size * size]
        )
        parts.append(frames.reshape(-1, size).var(axis=1))
    return np.concatenate([*parts, np.zeros(2)])


def _quiet(
    spans: list[tuple[float, float]], utterance: Utterance, energy: np.ndarray
) -> list[tuple[float, float]]:
    """The spans whose loudest 50 ms, edges aside, is well below the labelled speech."""

    def during(start: float, end: float) -> np.ndarray:
        first = min(int(start / _ENERGY_HOP), len(energy) - 1)
        return energy[first : max(first + 1, int(end / _ENERGY_HOP))]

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
