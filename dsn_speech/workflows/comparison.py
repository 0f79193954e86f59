"""What `benchmark` returns: a row for each model, from its runs. benchmark.json has the same."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, ClassVar

import numpy as np

from dsn_speech.core.terminal import Cells
from dsn_speech.formats.tables import write_csv
from dsn_speech.tasks.intervals import Groups, difference_interval
from dsn_speech.tasks.summary import METRICS, Metrics
from dsn_speech.workflows.display import Displayed
from dsn_speech.workflows.results import RunRecord, by_block, model_name

_BASELINE = "dbn"


@dataclass(frozen=True)
class FinishedRun:
    """One model with one seed, as a benchmark keeps it.

    Attributes:
        groups: (errors, total) of the headline metric, for each speaker or utterance.
        details: What its report shows beyond the record.
        hypotheses: The labels that it gave each test utterance.
    """

    record: RunRecord
    peak_memory_mb: float
    recipe_toml: str
    groups: dict[str, list[float]]
    details: dict[str, Any]
    hypotheses: dict[str, list[str]]


@dataclass(frozen=True, kw_only=True)
class BenchmarkRow(Metrics):
    """One preset's means over its seeds. Each `_sd` is a deviation over them, None for one seed.

    Attributes:
        model: The preset.
        swept: Its value of each swept key that applies to it.
        interval: The 95% interval of the headline metric, by bootstrap.
        phone_error_rate_by_block: After each block that every seed trained. Empty without phones.
        dev: The metrics on the dev set.
        difference_from_dbn: In the headline metric, if the DBN ran too.
        difference_interval: Its 95% interval, by paired bootstrap.
    """

    model: str
    swept: dict[str, Any]
    seeds: int
    frame_state_error_sd: float | None = None
    frame_phone_error_sd: float | None = None
    segment_error_sd: float | None = None
    phone_error_rate_sd: float | None = None
    clip_error_sd: float | None = None
    train_seconds: float
    train_seconds_sd: float | None
    interval: list[float]
    dev: dict[str, float]
    phone_error_rate_by_block: list[float]
    dev_phone_error_rate_by_block: list[float]
    peak_memory_mb: float
    parameters: int
    base: str
    front_end: str
    descent: str
    device: str
    precision: str
    difference_from_dbn: float | None
    difference_interval: list[float] | None

    @property
    def name(self) -> str:
        return model_name(self.model, self.base)

    def title(self, without: str = "") -> str:
        """Its name and its swept values, but for the key `without`."""
        swept = {key: value for key, value in self.swept.items() if key != without}
        return ", ".join(filter(None, (self.name, swept_text(swept))))

    def deviation(self, key: str) -> float | None:
        return getattr(self, f"{key}_sd")

    def as_dict(self) -> dict[str, Any]:
        """As JSON values, without the metrics and rules that do not apply."""
        row: dict[str, Any] = {"model": self.model, "swept": self.swept, "seeds": self.seeds}
        for metric, error in self.metrics.items():
            row |= {metric: error, f"{metric}_sd": self.deviation(metric)}
        absent = {item.name for item in fields(Metrics) if getattr(self, item.name) is None}
        return row | {k: v for k, v in asdict(self).items() if k.removesuffix("_sd") not in absent}


def value_text(value: Any) -> str:
    """A swept value, as a recipe would spell it but with no quotes."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def swept_text(swept: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value_text(value)}" for key, value in swept.items())


def compare_runs(
    runs: Sequence[Sequence[FinishedRun]], swept: Sequence[dict[str, Any]]
) -> list[BenchmarkRow]:
    """For each row, `runs` has one for each seed. A row meets the DBN of the same swept values."""
    rows = list(zip(runs, swept, strict=True))
    baselines = [(own, values) for own, values in rows if own[0].record.preset == _BASELINE]

    def baseline_of(own: Sequence[FinishedRun], values: dict[str, Any]) -> Sequence[FinishedRun]:
        alike = (other for other, theirs in baselines if theirs.items() <= values.items())
        return next((other for other in alike if other is not own), ())

    return [_row(own, values, baseline_of(own, values)) for own, values in rows]


def _row(
    runs: Sequence[FinishedRun], swept: dict[str, Any], baseline: Sequence[FinishedRun]
) -> BenchmarkRow:
    records = [run.record for run in runs]
    first = records[0]
    values = {item.name: getattr(first, item.name) for item in fields(Metrics)}
    for key in (*first.metrics, "train_seconds"):
        by_seed = [getattr(record, key) for record in records]
        values[key] = fmean(by_seed)
        values[f"{key}_sd"] = stdev(by_seed) if len(by_seed) > 1 else None
    difference = interval = None
    if baseline:
        theirs = fmean(run.record.metrics[first.headline] for run in baseline)
        difference = values[first.headline] - theirs
        interval = difference_interval(_mean_groups(runs), _mean_groups(baseline))
    return BenchmarkRow(
        **values,
        model=first.preset,
        swept=swept,
        seeds=len(runs),
        interval=np.mean([r.intervals[first.headline] for r in records], axis=0).tolist(),
        phone_error_rate_by_block=_means_by_block(records, "phone_error_rate"),
        dev_phone_error_rate_by_block=_means_by_block(records, "dev_phone_error_rate"),
        front_end=first.front_end,
        descent=first.descent,
        dev={m: fmean(record.dev.metrics[m] for record in records) for m in first.metrics},
        peak_memory_mb=max(run.peak_memory_mb for run in runs),
        parameters=max(record.parameters for record in records),
        base=first.base,
        device=first.device,
        precision=first.precision,
        difference_from_dbn=difference,
        difference_interval=interval,
    )


def _means_by_block(records: Sequence[RunRecord], key: str) -> list[float]:
    if records[0].phone_error_rate is None:
        return []
    by_depth = zip(*(record.blocks for record in records), strict=False)
    return [fmean(getattr(block, key) for block in blocks) for blocks in by_depth]


def _mean_groups(runs: Sequence[FinishedRun]) -> Groups:
    return {name: np.mean([run.groups[name] for run in runs], axis=0) for name in runs[0].groups}


@dataclass(frozen=True, repr=False)
class BenchmarkResult(Displayed):
    """`rows` has one for each model and combination of swept values. pandas.DataFrame takes it.

    `folder` has the files.
    """

    rows: list[BenchmarkRow]
    folder: Path

    _text_columns: ClassVar = (0, 1)

    @property
    def swept_keys(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row.swept))

    def table(self) -> Cells:
        keys = self.swept_keys
        metrics = [METRICS[metric] for metric in self.rows[0].metrics]
        costs = ["Training s", "Peak MB", "Parameters"]
        header = ["Model", "Descent", *keys, *metrics, *costs, "Against DBN"]
        table = [header, *(_cells(row, keys) for row in self.rows)]
        return table if self._has_differences else [cells[:-1] for cells in table]

    @property
    def _has_differences(self) -> bool:
        return any(row.difference_from_dbn is not None for row in self.rows)

    def lines_below(self) -> list[str]:
        return [self.caption(), *self.lines_by_block()]

    def lines_by_block(self) -> list[str]:
        lines = [
            f"{row.title()}: {by_block(rates, row.dev_phone_error_rate_by_block)}"
            for row in self.rows
            if len(rates := row.phone_error_rate_by_block) > 1
        ]
        return ["Phone errors after each block:", *lines] if lines else []

    def markdown(self) -> str:
        lines = self.lines_by_block()
        listed = [*lines[:1], "\n".join(f"- {line}" for line in lines[1:])]
        return "\n\n".join(filter(None, [self.formatted("pipe"), self.caption(), *listed])) + "\n"

    def caption(self) -> str:
        row = self.rows[0]
        seeds = f"Mean ± deviation over {row.seeds} seeds" if row.seeds > 1 else "One seed"
        precisions = " and ".join(sorted({own.precision for own in self.rows}))
        front_ends = " or ".join(dict.fromkeys(own.front_end for own in self.rows))
        sentences = [
            f"Errors in %; {row.rules}; front end: {front_ends}.",
            f"{seeds}, on {row.device} in {precisions}.",
        ]
        if row.base:
            sentences.append(
                "Every model, baselines included, is stacked on the frozen DSN blocks of the "
                "recipe's base, whose training is not in the times."
            )
        if self._has_differences:
            sentences.append(
                f"The last column is the difference in {METRICS[row.headline].lower()}, with a "
                "95% interval by paired bootstrap over speakers (over utterances if there are "
                "under three)."
            )
        return " ".join(sentences)

    def csv(self) -> str:
        rows = []
        for row in self.rows:
            values: dict[str, Any] = {"model": row.model}
            values |= {key: row.swept.get(key, "") for key in self.swept_keys}
            values |= row.as_dict()
            for key in ("swept", "dev", "headline", "interval"):
                del values[key]
            for key in ("phone_error_rate_by_block", "dev_phone_error_rate_by_block"):
                values[key] = " ".join(f"{rate:.2f}" for rate in getattr(row, key))
            low, high = values.pop("difference_interval") or ("", "")
            rows.append(values | {"difference_low": low, "difference_high": high})
        return write_csv([list(rows[0]), *(list(row.values()) for row in rows)])


def _cells(row: BenchmarkRow, swept_keys: Sequence[str]) -> list[str]:
    def mean(key: str, digits: int) -> str:
        text = f"{getattr(row, key):.{digits}f}"
        deviation = row.deviation(key)
        return text if deviation is None else f"{text} ± {deviation:.{digits}f}"

    difference = "" if row.difference_from_dbn is None else f"{row.difference_from_dbn:+.1f}"
    if row.difference_interval:
        low, high = row.difference_interval
        difference += f" [{low:+.1f}, {high:+.1f}]"
    return [
        row.name,
        row.descent,
        *(value_text(row.swept.get(key, "")) for key in swept_keys),
        *(mean(metric, 1 if error >= 5 else 2) for metric, error in row.metrics.items()),
        mean("train_seconds", 0 if row.train_seconds >= 10 else 1),
        f"{row.peak_memory_mb:.0f}",
        f"{row.parameters:,}",
        difference,
    ]
