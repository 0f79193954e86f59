"""report.html: one file, with its pictures inside it and every user's text escaped."""

import base64
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dsn_speech.tasks.scoring import METRICS, NOTHING, Scores
from dsn_speech.workflows.report import plots, tables

_MOST_CONFUSIONS, _MOST_MATRIX_CLASSES, _EXAMPLE_SECONDS = 15, 64, 6.0


def details(scores: Scores) -> dict[str, Any]:
    """What a report shows beyond the summary, as JSON values."""
    speakers: dict[str, Counter[tuple[str, int]]] = defaultdict(Counter)
    for row in scores.utterances:
        speakers[row.speaker].update(
            {(m, i): n for m, pair in row.counts.items() for i, n in enumerate(pair)}
        )
    by_speaker = [["Speaker", *(f"{METRICS[metric]} %" for metric in scores.metrics), "Scored"]] + [
        [
            name or "unknown",
            *(f"{100 * c[m, 0] / max(c[m, 1], 1):.1f}" for m in scores.metrics),
            str(c[scores.metrics[-1], 1]),
        ]
        for name, c in sorted(speakers.items())
    ]
    example = None
    if scores.example:
        utterance, prediction = scores.example
        start = utterance.segments[0].start
        tiers = {"Reference": utterance.segments, "Prediction": prediction.segments or ()}
        example = {
            "id": utterance.id,
            "tiers": {
                name: [
                    [s.start - start, s.duration, s.label]
                    for s in segments
                    if start <= s.middle < start + _EXAMPLE_SECONDS
                ]
                for name, segments in tiers.items()
            },
        }
    return {
        "confusions": [[*pair, n] for pair, n in scores.confusions.items()],
        "speakers": by_speaker,
        "example": example,
    }


def run_report(results: Mapping[str, Any], scores: Scores, recipe: str) -> str:
    section = _section({**results, "details": details(scores), "recipe_toml": recipe})
    return _render(f"{results['recipe']}: {section['name']}", [section], None)


def benchmark_report(
    rows: Sequence[Mapping[str, Any]], runs: Mapping[str, Mapping[str, Any]], picture: bytes
) -> str:
    comparison = {
        "table": tables.benchmark_table(rows),
        "caption": tables.benchmark_caption(rows),
        "picture": _inline(picture),
    }
    sections = [_section(run) for run in runs.values()]
    return _render(f"{sections[0]['run']['recipe']}: benchmark", sections, comparison)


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


def _section(run: Mapping[str, Any]) -> dict[str, Any]:
    counts = Counter({(truth, said): n for truth, said, n in run["details"]["confusions"]})
    truths: Counter[str] = Counter()
    answers: Counter[str] = Counter()
    for (truth, said), n in counts.items():
        truths[truth] += n
        answers[said] += n
    classes = sorted((truths | answers).keys() - {NOTHING})
    shown = sorted(sorted(classes, key=lambda name: -truths[name])[:_MOST_MATRIX_CLASSES])
    rows, columns = (shown + [NOTHING] * (NOTHING in side) for side in (truths, answers))

    def share(part: int, whole: int) -> str:
        return f"{100 * part / whole:.1f}" if whole else ""

    mistakes = [(pair, n) for pair, n in counts.most_common() if pair[0] != pair[1]]
    return {
        "run": run,
        "name": tables.model_name(run["preset"], run["base"]),
        "about": tables.about_set(run),
        "scores": tables.score_table(run),
        "by_block": _inline(plots.error_by_block(run["blocks"])),
        "calibration": _inline(plots.calibration_plot(run["calibration"]["bins"]))
        if "calibration" in run
        else None,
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
