"""What `benchmark` returns: a row for each model, from its runs. benchmark.json has the same."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from dsn_speech.core.terminal import Cells
from dsn_speech.formats.tables import write_csv
from dsn_speech.tasks.intervals import Groups, difference_interval
from dsn_speech.tasks.summary import METRICS, Metrics
from dsn_speech.workflows.display import Displayed
from dsn_speech.workflows.results import RunRecord, model_name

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
        dev: The metrics on the dev set.
        difference_from_dbn: In the headline metric, if the DBN ran too.
        difference_interval: Its 95% interval, by paired bootstrap.
    """

    model: str
    seeds: int
    frame_state_error_sd: float | None = None
    frame_phone_error_sd: float | None = None
    segment_error_sd: float | None = None
    phone_error_rate_sd: float | None = None
    clip_error_sd: float | None = None
    train_seconds: float
    train_seconds_sd: float | None
    dev: dict[str, float]
    peak_memory_mb: float
    parameters: int
    base: str
    device: str
    precision: str
    difference_from_dbn: float | None
    difference_interval: list[float] | None

    @property
    def name(self) -> str:
        return model_name(self.model, self.base)

    def deviation(self, key: str) -> float | None:
        return getattr(self, f"{key}_sd")

    def as_dict(self) -> dict[str, Any]:
        """As JSON values, without the metrics and rules that do not apply."""
        row: dict[str, Any] = {"model": self.model, "seeds": self.seeds}
        for metric, error in self.metrics.items():
            row |= {metric: error, f"{metric}_sd": self.deviation(metric)}
        absent = {item.name for item in fields(Metrics) if getattr(self, item.name) is None}
        return row | {k: v for k, v in asdict(self).items() if k.removesuffix("_sd") not in absent}


def compare_runs(runs: Mapping[str, Sequence[FinishedRun]]) -> list[BenchmarkRow]:
    """`runs` has each preset's, one for each seed."""
    return [
        _row(own, None if preset == _BASELINE else runs.get(_BASELINE))
        for preset, own in runs.items()
    ]


def _row(runs: Sequence[FinishedRun], baseline: Sequence[FinishedRun] | None) -> BenchmarkRow:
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
        seeds=len(runs),
        dev={m: fmean(record.dev.metrics[m] for record in records) for m in first.metrics},
        peak_memory_mb=max(run.peak_memory_mb for run in runs),
        parameters=max(record.parameters for record in records),
        base=first.base,
        device=first.device,
        precision=first.precision,
        difference_from_dbn=difference,
        difference_interval=interval,
    )


def _mean_groups(runs: Sequence[FinishedRun]) -> Groups:
    return {name: np.mean([run.groups[name] for run in runs], axis=0) for name in runs[0].groups}


@dataclass(frozen=True, repr=False)
class BenchmarkResult(Displayed):
    """`rows` has one for each model, and pandas.DataFrame takes it. `folder` has the files."""

    rows: list[BenchmarkRow]
    folder: Path

    def table(self) -> Cells:
        metrics = [METRICS[metric] for metric in self.rows[0].metrics]
        header = ["Model", *metrics, "Training s", "Peak MB", "Parameters", "Against DBN"]
        table = [header, *map(_cells, self.rows)]
        return table if self._has_differences else [cells[:-1] for cells in table]

    @property
    def _has_differences(self) -> bool:
        return any(row.difference_from_dbn is not None for row in self.rows)

    def lines_below(self) -> list[str]:
        return [self.caption()]

    def caption(self) -> str:
        row = self.rows[0]
        seeds = f"Mean ± deviation over {row.seeds} seeds" if row.seeds > 1 else "One seed"
        precisions = " and ".join(sorted({own.precision for own in self.rows}))
        sentences = [f"Errors in %; {row.rules}. {seeds}, on {row.device} in {precisions}."]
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
            values = row.as_dict()
            del values["dev"], values["headline"]
            low, high = values.pop("difference_interval") or ("", "")
            rows.append(values | {"difference_low": low, "difference_high": high})
        return write_csv([list(rows[0]), *(list(row.values()) for row in rows)])


def _cells(row: BenchmarkRow) -> list[str]:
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
        *(mean(metric, 1 if error >= 5 else 2) for metric, error in row.metrics.items()),
        mean("train_seconds", 0 if row.train_seconds >= 10 else 1),
        f"{row.peak_memory_mb:.0f}",
        f"{row.parameters:,}",
        difference,
    ]
