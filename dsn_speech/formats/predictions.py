"""Predictions as JSON, CSV, TextGrid, CTM and Audacity labels."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from dsn_speech.core.records import Prediction, Segment
from dsn_speech.formats.columns import write_audacity
from dsn_speech.formats.kaldi import write_ctm
from dsn_speech.formats.tables import write_csv
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid
from dsn_speech.formats.tiers import PREDICTED, Tier

SUFFIXES = {
    "table": ".tsv",
    "json": ".json",
    "csv": ".csv",
    "textgrid": ".TextGrid",
    "ctm": ".ctm",
    "audacity": ".txt",
}
COLUMNS = ("file", "start", "end", "label", "probability")
_SLIVER = 0.06


def timed(prediction: Prediction) -> Sequence[Segment]:
    """A clip's label as one segment over the whole clip, or none if it was rejected."""
    if prediction.segments is not None:
        return prediction.segments
    if prediction.label is None:
        return ()
    return (Segment(0.0, prediction.duration, prediction.label, prediction.probability),)


def rows(prediction: Prediction, top: int = 1) -> list[tuple[str, float, float, str, float]]:
    """One row of COLUMNS for each segment, or for each of a clip's `top` classes."""
    if prediction.segments is not None:
        found = [(s.start, s.end, s.label, s.probability or 0) for s in prediction.segments]
    else:
        ranked = prediction.ranking[:top]
        if prediction.label is None:
            ranked = (("", prediction.probability or 0), *(ranked if top > 1 else ()))
        found = [(0.0, prediction.duration, label, p) for label, p in ranked]
    return [
        (prediction.file, round(a, 6), round(b, 6), label, round(p, 4)) for a, b, label, p in found
    ]


def write_prediction(
    prediction: Prediction, kind: str, *, top: int = 1, header: bool = True, name: str = ""
) -> str:
    """`name` is the recording's id in a CTM."""
    if kind == "json":
        return json.dumps(_as_json(prediction, top), ensure_ascii=False) + "\n"
    if kind in ("csv", "table"):
        headings = [COLUMNS] if header else []
        return write_csv([*headings, *rows(prediction, top)], "," if kind == "csv" else "\t")
    if kind == "textgrid":
        return write_textgrid(
            TextGrid(
                0.0, prediction.duration, _tiers(timed(prediction), 0.0, prediction.duration, ())
            )
        )
    if kind == "ctm":
        return write_ctm(name or Path(prediction.file).stem, timed(prediction))
    return write_audacity(timed(prediction))


def _as_json(prediction: Prediction, top: int) -> dict[str, Any]:
    value: dict[str, Any] = {"file": prediction.file}
    if prediction.segments is not None:
        value["segments"] = [
            dict(zip(COLUMNS[1:], row[1:], strict=True)) for row in rows(prediction)
        ]
    else:
        value |= {"label": prediction.label, "probability": round(prediction.probability or 0, 4)}
        if top > 1:
            value["top"] = [
                {"label": k, "probability": round(p, 4)} for k, p in prediction.ranking[:top]
            ]
    return value | ({"notes": prediction.notes} if prediction.notes else {})


def filled(grid: TextGrid, labelled: Sequence[Segment], said: Sequence[Segment]) -> str:
    """`grid` with its tiers unchanged, and what was `said` wherever `labelled` has nothing.

    All times are the grid's. `labelled` may overlap, since it can hold several speakers.
    """
    taken = sorted(labelled, key=lambda s: s.start)
    kept = []
    starts, ends = [s.start for s in said], [s.end for s in said]
    reached = accumulate((s.end for s in taken), max, initial=grid.start)
    for start, end in zip(reached, [*(s.start for s in taken), grid.end], strict=True):
        if start < end:
            kept += _inside(said[bisect_right(ends, start) : bisect_left(starts, end)], start, end)
    added = _tiers(kept, grid.start, grid.end, [tier.name for tier in grid.tiers])
    return write_textgrid(replace(grid, tiers=grid.tiers + added))


def _inside(segments: Sequence[Segment], start: float, end: float) -> list[Segment]:
    """`segments` cut to a gap. A sliver of the labelled phone next door goes to its neighbour."""
    pieces = [replace(s, start=max(s.start, start), end=min(s.end, end)) for s in segments]
    kept = [
        p
        for p, s in zip(pieces, segments, strict=True)
        if p.duration >= min(_SLIVER, s.duration / 2)
    ]
    if kept and pieces[0].start == start and kept[0].start < start + _SLIVER:
        kept[0] = replace(kept[0], start=start)
    if kept and pieces[-1].end == end and kept[-1].end > end - _SLIVER:
        kept[-1] = replace(kept[-1], end=end)
    return kept


def _tiers(
    segments: Sequence[Segment], start: float, end: float, taken: Sequence[str]
) -> tuple[Tier, ...]:
    names = (PREDICTED + (f"-{n}" if n > 1 else "") for n in range(1, len(taken) + 2))
    name = next(name for name in names if name not in taken)
    probabilities = [replace(s, label=f"{s.probability:.2f}") for s in segments]
    return interval_tier(name, segments, start, end), interval_tier(
        f"{name}-probability", probabilities, start, end
    )
