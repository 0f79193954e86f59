"""Predictions as JSON, CSV, TextGrid, CTM and Audacity labels."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsn_speech.formats.columns import write_audacity
from dsn_speech.formats.kaldi import write_ctm
from dsn_speech.formats.tables import write_csv
from dsn_speech.formats.textgrid import PREDICTED, TextGrid, Tier, interval_tier, write_textgrid
from dsn_speech.records import Prediction, Segment

SUFFIXES = {
    "table": ".tsv",
    "json": ".json",
    "csv": ".csv",
    "textgrid": ".TextGrid",
    "ctm": ".ctm",
    "audacity": ".txt",
}
COLUMNS = ("file", "start", "end", "label", "probability")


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
        return write_csv([COLUMNS] * header + rows(prediction, top), "," if kind == "csv" else "\t")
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


def filled(grid: TextGrid, labelled: Sequence[Segment], prediction: Prediction) -> str:
    """`grid` with its tiers unchanged, and predictions wherever `labelled` has none."""
    taken, pieces, place = sorted(labelled, key=lambda s: s.start), [], 0
    for segment in timed(prediction):
        start = segment.start
        while place < len(taken) and taken[place].start < segment.end:
            pieces.append(replace(segment, start=start, end=taken[place].start))
            start = max(start, taken[place].end)
            if start > segment.end:
                break
            place += 1
        pieces.append(replace(segment, start=start))
    kept = [piece for piece in pieces if piece.duration > 1e-3]
    added = _tiers(kept, grid.start, grid.end, [tier.name for tier in grid.tiers])
    return write_textgrid(replace(grid, tiers=grid.tiers + added))


def _tiers(
    segments: Sequence[Segment], start: float, end: float, taken: Sequence[str]
) -> tuple[Tier, ...]:
    names = (PREDICTED + (f"-{n}" if n > 1 else "") for n in range(1, len(taken) + 2))
    name = next(name for name in names if name not in taken)
    probabilities = [replace(s, label=f"{s.probability:.2f}") for s in segments]
    return interval_tier(name, segments, start, end), interval_tier(
        f"{name}-probability", probabilities, start, end
    )
