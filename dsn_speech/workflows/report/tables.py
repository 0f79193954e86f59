"""Results as tables of text, and those as Markdown, CSV and LaTeX."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dsn_speech.formats.tables import write_csv
from dsn_speech.tasks.scoring import METRICS

Table = list[list[str]]
Row = Mapping[str, Any]

ABOUT_SET = ("set", "speaker_rule", "phone_set", "silence_rule", "state_labels")
_MODEL_NAMES = {
    "tuned": "DSN (tuned)",
    "paper": "DSN (paper)",
    "tensor": "Tensor DSN",
    "kernel": "Kernel DSN",
    "dbn": "DBN",
    "mlp": "MLP",
}


def model_name(preset: str, base: str = "") -> str:
    """A model that is stacked on another says so. A file's name is left to the notes."""
    name = _MODEL_NAMES.get(preset, preset)
    return f"{name} on {base if base == 'english' else 'a base model'}" if base else name


def metrics_of(results: Row) -> list[str]:
    return [metric for metric in METRICS if metric in results]


def about_set(results: Row) -> str:
    """What a score was measured on, and by which rules."""
    wording = {"set": "set: {}", "state_labels": "state labels: {}"}
    return "; ".join(
        wording.get(key, "{}").format(results[key]) for key in ABOUT_SET if key in results
    )


def score_table(results: Row) -> Table:
    dev = results.get("dev")
    table = [
        [
            model_name(results["preset"], results.get("base", "")),
            f"{results['set']} %",
            "95% interval",
            *(["dev %"] if dev else []),
        ]
    ]
    for metric in metrics_of(results):
        bounds = results["intervals"][metric]
        spread = f"{bounds[0]:.1f} to {bounds[1]:.1f}" if bounds else ""
        table.append(
            [
                METRICS[metric],
                f"{results[metric]:.2f}",
                spread,
                *([f"{dev[metric]:.2f}"] if dev else []),
            ]
        )
    return table


def benchmark_table(rows: Sequence[Row]) -> Table:
    metrics = metrics_of(rows[0])

    def mean(row: Row, key: str, digits: int) -> str:
        deviation = row[f"{key}_sd"]
        return f"{row[key]:.{digits}f}" + (
            "" if deviation is None else f" ± {deviation:.{digits}f}"
        )

    def difference(row: Row) -> str:
        gap, bounds = row["difference_from_dbn"], row["difference_interval"]
        return ("" if gap is None else f"{gap:+.1f}") + (
            f" [{bounds[0]:+.1f}, {bounds[1]:+.1f}]" if bounds else ""
        )

    header = [
        "Model",
        *(METRICS[m] for m in metrics),
        "Training s",
        "Peak MB",
        "Parameters",
        "Against DBN",
    ]
    return [header] + [
        [
            model_name(row["model"], row["base"]),
            *(mean(row, metric, 1 if row[metric] >= 5 else 2) for metric in metrics),
            mean(row, "train_seconds", 0 if row["train_seconds"] >= 10 else 1),
            f"{row['peak_memory_mb']:.0f}",
            f"{row['parameters']:,}",
            difference(row),
        ]
        for row in rows
    ]


def benchmark_caption(rows: Sequence[Row]) -> str:
    row = rows[0]
    seeds = f"Mean ± deviation over {row['seeds']} seeds" if row["seeds"] > 1 else "One seed"
    precisions = " and ".join(sorted({r["precision"] for r in rows}))
    stacked = (
        "Every model, baselines included, is stacked on the frozen DSN blocks of the recipe's "
        "base, whose training is not in the times. "
    )
    return (
        f"Errors in %; {about_set(row)}. {seeds}, on {row['device']} in {precisions}. "
        f"{stacked if row['base'] else ''}"
        "The last column is the "
        f"difference in {METRICS[metrics_of(row)[-1]].lower()}, "
        "with a 95% interval by paired bootstrap over "
        "speakers (over utterances if there are under three)."
    )


def benchmark_csv(rows: Sequence[Row]) -> str:
    keys = [key for key in rows[0] if key not in ("dev", "difference_interval")]
    return write_csv(
        [[*keys, "difference_low", "difference_high"]]
        + [[*(row[key] for key in keys), *(row["difference_interval"] or ("", ""))] for row in rows]
    )


def markdown(table: Table) -> str:
    lines = [table[0], ["---", *["---:"] * (len(table[0]) - 1)], *table[1:]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def latex(table: Table) -> str:
    header, *body = (
        " & ".join(re.sub(r"([%&_#$])", r"\\\1", c).replace("±", r"$\pm$") for c in cells) + r" \\"
        for cells in table
    )
    columns = "l" + "r" * (len(table[0]) - 1)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            "",
        ]
    )
