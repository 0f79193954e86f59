"""Error against the first swept key, with a line for each model and each value of the others."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.transforms import offset_copy

from dsn_speech.tasks.summary import METRICS
from dsn_speech.workflows.comparison import BenchmarkResult, BenchmarkRow, value_text
from dsn_speech.workflows.report.plots import add_legend, encoded, new_axes

# Positive values that span at least this ratio get a logarithmic axis.
_WIDE_RANGE = 4
_SHAPES = ("o-", "s--", "^:", "D-.", "v-", "P--", "X:")
_GAP_POINTS = 5
_ALL_GAPS_POINTS = 30


def sweep_plots(result: BenchmarkResult) -> tuple[bytes, bytes]:
    """The same plot as PNG and as PDF."""
    key = result.swept_keys[0]
    metric = result.rows[0].headline
    seeds = result.rows[0].seeds
    figure, axes = new_axes(key, f"{METRICS[metric]}, %", width=7.5)
    bars = f"± deviation over {seeds} seeds" if seeds > 1 else "95% interval, one seed"
    axes.set_title(f"Test set. Bars: {bars}", size="medium", loc="left")
    places = _places([row.swept[key] for row in result.rows if key in row.swept], axes)
    lines: dict[str, list[BenchmarkRow]] = defaultdict(list)
    for row in result.rows:
        lines[row.title(without=key)].append(row)
    models = list(dict.fromkeys(row.model for row in result.rows))
    for number, (title, rows) in enumerate(lines.items()):
        style = {"label": title, "color": f"C{number}"}
        shape = _SHAPES[models.index(rows[0].model) % len(_SHAPES)]
        # Lines stand a little apart, so that their bars do not hide one another.
        points = min(_GAP_POINTS, _ALL_GAPS_POINTS / len(lines)) * (number - (len(lines) - 1) / 2)
        aside = offset_copy(axes.transData, figure, x=points, units="points")
        if key in rows[0].swept:
            rows.sort(key=lambda row: places[value_text(row.swept[key])])
            across = [places[value_text(row.swept[key])] for row in rows]
            errors = [row.metrics[metric] for row in rows]
            reach = list(zip(*map(_bar, rows), strict=True))
            axes.errorbar(
                across, errors, yerr=reach, fmt=shape, capsize=3, transform=aside, **style
            )
            # What is drawn aside does not count towards the axes' limits by itself.
            for x, error, below, above in zip(across, errors, *reach, strict=True):
                axes.update_datalim([(x, error - below), (x, error + above)])
        else:
            error = rows[0].metrics[metric]
            below, above = _bar(rows[0])
            axes.axhline(error, linestyle="--", **style)
            axes.axhspan(error - below, error + above, alpha=0.1, color=style["color"], linewidth=0)
    axes.margins(x=0.1)
    add_legend(figure)
    return encoded(figure), encoded(figure, "pdf")


def _places(values: Sequence[Any], axes: Any) -> dict[str, float]:
    """Where each value, by its text, stands on the axis, which is marked to match."""
    by_text = {value_text(value): value for value in values}
    if all(type(value) in (int, float) for value in values):
        places = {text: float(value) for text, value in by_text.items()}
        if 0 < _WIDE_RANGE * min(values) <= max(values):
            axes.set_xscale("log")
            axes.set_xticks([], minor=True)
    else:
        places = {text: float(number) for number, text in enumerate(by_text)}
    axes.set_xticks(list(places.values()), list(places), parse_math=False)
    return places


def _bar(row: BenchmarkRow) -> tuple[float, float]:
    """How far it reaches below and above the row's error."""
    deviation = row.deviation(row.headline)
    if deviation is not None:
        return deviation, deviation
    error = row.metrics[row.headline]
    low, high = row.interval
    return max(0.0, error - low), max(0.0, high - error)
