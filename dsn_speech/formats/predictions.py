"""Predictions as JSON, CSV, TextGrid, ELAN, CTM and Audacity labels."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsn_speech.core.records import Prediction, Segment
from dsn_speech.formats.alignments import aligned_tiers, alignment_as_json, phones_in_words
from dsn_speech.formats.columns import write_audacity
from dsn_speech.formats.elan_writing import new_document, write_eaf
from dsn_speech.formats.guesses import predicted_tiers
from dsn_speech.formats.kaldi import write_ctm
from dsn_speech.formats.tables import write_csv
from dsn_speech.formats.textgrid import TextGrid, write_textgrid

SUFFIXES = {
    "table": ".tsv",
    "json": ".json",
    "csv": ".csv",
    "textgrid": ".TextGrid",
    "eaf": ".eaf",
    "ctm": ".ctm",
    "audacity": ".txt",
}
TIERED_KINDS = ("textgrid", "eaf")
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


def table_of(prediction: Prediction, top: int = 1) -> list[Sequence[Any]]:
    """Headings, then `rows`. An aligned phone also has its word, its duration and any speaker."""
    if not prediction.utterances:
        return [COLUMNS, *rows(prediction, top)]
    table: list[Sequence[Any]] = [(*COLUMNS, "word", "duration", "speaker")]
    for u, s, word in phones_in_words(prediction):
        times = round(s.start, 6), round(s.end, 6)
        probability = round(s.probability or 0, 4)
        duration = round(s.duration, 6)
        table.append((prediction.file, *times, s.label, probability, word, duration, u.speaker))
    return table if prediction.utterances[0].speaker else [row[:-1] for row in table]


def write_prediction(
    prediction: Prediction,
    kind: str,
    *,
    top: int = 1,
    header: bool = True,
    name: str = "",
    folder: Path = Path(),
) -> str:
    """`name` is the recording's id in a CTM, and `folder` is where an ELAN file will lie."""
    if kind == "json":
        return json.dumps(_as_json(prediction, top), ensure_ascii=False) + "\n"
    if kind in ("csv", "table"):
        table = table_of(prediction, top)
        return write_csv(table if header else table[1:], "," if kind == "csv" else "\t")
    if kind in TIERED_KINDS:
        grid = TextGrid(0.0, prediction.duration, ())
        tiers = aligned_tiers(prediction) or predicted_tiers(grid, timed(prediction))
        if kind == "eaf":
            return write_eaf(new_document(), tiers, Path(prediction.file), folder)
        return write_textgrid(replace(grid, tiers=tiers))
    if kind == "ctm":
        return write_ctm(name or Path(prediction.file).stem, timed(prediction))
    return write_audacity(timed(prediction))


def _as_json(prediction: Prediction, top: int) -> dict[str, Any]:
    value: dict[str, Any] = {"file": prediction.file}
    if prediction.utterances:
        value |= alignment_as_json(prediction)
    elif prediction.segments is not None:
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
