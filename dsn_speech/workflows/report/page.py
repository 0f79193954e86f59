"""report.html: one file, with its pictures inside it and every user's text escaped."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dsn_speech.core.records import Prediction, Segment, Utterance
from dsn_speech.core.terminal import Cells
from dsn_speech.tasks.scoring import NOTHING, Scores
from dsn_speech.tasks.summary import METRICS
from dsn_speech.workflows.comparison import BenchmarkResult, FinishedRun
from dsn_speech.workflows.report import plots
from dsn_speech.workflows.results import RunRecord

_MOST_CONFUSIONS = 15
_MOST_MATRIX_CLASSES = 64
_MOST_MISJUDGED = 500
_EXAMPLE_SECONDS = 6.0


def report_details(scores: Scores) -> dict[str, Any]:
    """What a report shows beyond the summary, as JSON values."""
    return {
        "confusions": [[*pair, count] for pair, count in scores.confusions.items()],
        "speakers": _by_speaker(scores),
        "example": _example(*scores.example) if scores.example else None,
        "misjudged": [list(own) for own in scores.misjudged[:_MOST_MISJUDGED]],
        "misjudged_in_all": len(scores.misjudged),
    }


def _by_speaker(scores: Scores) -> Cells:
    counts = {metric: scores.pooled(metric, lambda row: row.speaker) for metric in scores.metrics}
    table = [["Speaker", *(f"{METRICS[metric]} %" for metric in counts), "Scored"]]
    for speaker, headline in sorted(counts[scores.headline].items()):
        own = (by_speaker[speaker] for by_speaker in counts.values())
        rates = [f"{100 * count.errors / max(count.total, 1):.1f}" for count in own]
        table.append([speaker or "unknown", *rates, str(headline.total)])
    return table


def _example(utterance: Utterance, prediction: Prediction) -> dict[str, Any]:
    start = utterance.segments[0].start

    def shown(segments: Sequence[Segment]) -> list[list[Any]]:
        early = (s for s in segments if start <= s.middle < start + _EXAMPLE_SECONDS)
        return [[s.start - start, s.duration, s.label] for s in early]

    tiers = {"Reference": shown(utterance.segments), "Prediction": shown(prediction.segments or ())}
    return {"id": utterance.id, "tiers": tiers}


def run_report(record: RunRecord, details: Mapping[str, Any], recipe_toml: str) -> str:
    return _render(
        f"{record.recipe}: {record.name}", [_section(record, details, recipe_toml)], None
    )


def benchmark_report(
    result: BenchmarkResult, runs: Sequence[FinishedRun], pictures: Mapping[str, bytes]
) -> str:
    """`runs` has one for each row, and `pictures` are by what they show."""
    comparison = {
        "table": result.table(),
        "lines": result.lines_below(),
        "pictures": {shows: _inline(png) for shows, png in pictures.items()},
        "titles": [row.title() for row in result.rows],
    }
    sections = [_section(run.record, run.details, run.recipe_toml) for run in runs]
    return _render(f"{runs[0].record.recipe}: benchmark", sections, comparison)


def _render(title: str, sections: list[dict[str, Any]], comparison: dict[str, Any] | None) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title, sections=sections, comparison=comparison
    )


def _inline(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _section(run: RunRecord, details: Mapping[str, Any], recipe_toml: str) -> dict[str, Any]:
    counts = Counter({(truth, said): n for truth, said, n in details["confusions"]})
    truths: Counter[str] = Counter()
    answers: Counter[str] = Counter()
    for (truth, said), n in counts.items():
        truths[truth] += n
        answers[said] += n
    classes = sorted((truths | answers).keys() - {NOTHING})
    shown = sorted(sorted(classes, key=lambda name: -truths[name])[:_MOST_MATRIX_CLASSES])
    rows = [*shown, NOTHING] if NOTHING in truths else shown
    columns = [*shown, NOTHING] if NOTHING in answers else shown

    def share(part: int, whole: int) -> str:
        return f"{100 * part / whole:.1f}" if whole else ""

    mistakes = [(pair, n) for pair, n in counts.most_common() if pair[0] != pair[1]]
    return {
        "run": run,
        "details": details,
        "recipe_toml": recipe_toml,
        "by_block": _inline(plots.error_by_block(run.blocks)),
        "calibration": run.calibration and _inline(plots.calibration_plot(run.calibration["bins"])),
        "search": run.search and _inline(plots.recall_against_false_alarms(run.search)),
        "misjudged": [["Clip", "Class", "Answer"]]
        + [[name, a, b or "(nothing)"] for name, a, b in details.get("misjudged", ())],
        "columns": columns,
        "matrix": [
            (a, [(counts[a, b], counts[a, b] / max(truths[a], 1)) for b in columns]) for a in rows
        ],
        "by_class": [["Class", "Count", "Recall %", "Precision %"]]
        + [
            [c, str(truths[c]), share(counts[c, c], truths[c]), share(counts[c, c], answers[c])]
            for c in classes
        ],
        "mistakes": [["Reference", "Prediction", "Count"]]
        + [
            [a or "(inserted)", b or "(nothing)", str(n)]
            for (a, b), n in mistakes[:_MOST_CONFUSIONS]
        ],
    }
