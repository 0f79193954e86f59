"""Checking timed labels against their audio."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import Segment
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.spans import ROUNDING


def checked(
    segments: Iterable[Segment], duration: float, path: Path, log: Log
) -> tuple[Segment, ...]:
    """Labelled segments in order, inside the audio, with no overlaps. Faults go to `log`."""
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
            log.count("labels with no duration were skipped", _place(path, s))
        elif kept and (s.start < kept[-1].end - ROUNDING or s.end <= kept[-1].end):
            before = f"line {kept[-1].line}" if kept[-1].line else repr(kept[-1].label[:40])
            cause = f"starts at {s.start:g} s, before {before} ends. Remove the overlap."
        else:
            reached = kept[-1].end if kept else 0.0
            if s.end > duration + ROUNDING:
                log.count("labels were trimmed to the end of the audio", _place(path, s))
            start = reached if s.start < reached + ROUNDING else s.start
            end = duration if s.end > duration - ROUNDING else s.end
            kept.append(s if (start, end) == (s.start, s.end) else replace(s, start=start, end=end))
        if cause:
            log.problem(DsnError(f"{s.label[:40]!r} {cause}", path, s.line))
            if s.end > duration + LABEL_OVERRUN_SECONDS:
                break  # Every later label would repeat the complaint.
    if len(kept) > 2 and np.median([s.duration for s in kept]) < ROUNDING:
        raise DsnError("most labels last under a millisecond. Check the unit of the times.", path)
    return tuple(kept)


def _place(path: Path, segment: Segment) -> str:
    return f"{path}:{segment.line}" if segment.line else f"{path} at {segment.start:g} s"
