"""Plots, as PNG bytes. Users' labels are drawn as plain text, never as TeX."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dsn_speech.core.records import Segment
from dsn_speech.tasks.summary import METRICS, Search
from dsn_speech.training.growth import BlockReport
from dsn_speech.workflows.comparison import BenchmarkRow

_MOST_POSTERIOR_ROWS = 30
_BLUE = "#1f5fa8"
_GREEN = "#2a7d46"
_ORANGE = "#d9730d"


def encoded(figure: Figure, format: str = "png") -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, dpi=110)
    return buffer.getvalue()


def new_axes(xlabel: str, ylabel: str, width: float = 4.4) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width, 3.3), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def add_legend(figure: Figure) -> None:
    legend = figure.legend(loc="outside right center", frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)


def error_by_block(blocks: Sequence[BlockReport]) -> bytes:
    figure, axes = new_axes("Block", "Error, %")
    numbers = range(1, len(blocks) + 1)
    axes.plot(
        numbers, [block.train_error for block in blocks], "o-", color=_BLUE, label="frames, train"
    )
    axes.plot(
        numbers, [block.dev_error for block in blocks], "o-", color=_ORANGE, label="frames, dev"
    )
    if blocks[0].phone_error_rate is not None:
        on_dev = [block.dev_phone_error_rate for block in blocks]
        axes.plot(numbers, on_dev, "s--", color=_ORANGE, label="phones, dev")
        on_test = [block.phone_error_rate for block in blocks]
        axes.plot(numbers, on_test, "s--", color=_GREEN, label="phones, test")
    axes.set_xticks(numbers)
    axes.legend(frameon=False)
    return encoded(figure)


def calibration_plot(bins: Sequence[Sequence[float]]) -> bytes:
    figure, axes = new_axes("Stated probability", "Share that is right")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(*np.transpose(bins), "o-", color=_BLUE)
    return encoded(figure)


def recall_against_false_alarms(search: Search) -> bytes:
    figure, axes = new_axes("False alarms an hour", "Keywords found, %")
    alarms, recalls = np.transpose(search.curve)
    axes.semilogx(alarms, recalls, "o-", color=_BLUE, clip_on=False)
    own = max(search.false_alarms, alarms.min())
    axes.plot(own, search.recall, "D", color=_ORANGE, clip_on=False, label="this model")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, 100)
    axes.legend(frameon=False, loc="lower right")
    return encoded(figure)


def error_against_time(rows: Sequence[BenchmarkRow]) -> bytes:
    metric = rows[0].headline
    figure, axes = new_axes("Training seconds", f"{METRICS[metric]}, %", width=7.5)
    for row in rows:
        point = row.train_seconds, row.metrics[metric]
        axes.errorbar(*point, yerr=row.deviation(metric), fmt="o", label=row.title())
    axes.set_xlim(left=0)
    add_legend(figure)
    return encoded(figure)


def spectrogram(
    log_mel: np.ndarray,
    centres: np.ndarray,
    posteriors: np.ndarray,
    labels: Sequence[str],
    segments: Sequence[Segment],
    hop: float,
) -> bytes:
    """`log_mel` is (frames, bands), with the bands' `centres` in Hz. Likely labels get a row."""
    seconds = len(log_mel) * hop
    likely = np.argsort(-posteriors.max(axis=0), kind="stable")[:_MOST_POSTERIOR_ROWS]
    likely = likely[: max(2, int((posteriors.max(axis=0) > 0.3).sum()))]
    likely = likely[np.argsort(posteriors[:, likely].argmax(axis=0), kind="stable")]
    heights = [2.2, 0.35, 0.4 + 0.14 * len(likely)]
    figure = Figure(
        figsize=(np.clip(3.2 * seconds, 8, 60), sum(heights) + 0.7), layout="constrained"
    )
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=heights)
    top.imshow(
        log_mel.T,
        origin="lower",
        aspect="auto",
        cmap="Greys",
        extent=(0, seconds, 0, log_mel.shape[1]),
        vmin=log_mel.max() - 14,
    )
    ticks = np.array([250, 500, 1000, 2000, 4000])
    top.set_yticks(np.interp(ticks, centres, np.arange(len(centres)) + 0.5), ticks)
    top.set_ylabel("Hz")
    shown = [s for s in segments if s.start < seconds]
    edges = sorted({time for s in shown for time in (s.start, s.end)})
    for axes in (top, middle):
        axes.vlines(edges, 0, 1, transform=axes.get_xaxis_transform(), color=_ORANGE, linewidth=0.7)
    for s in shown:
        middle.text(
            (s.start + min(s.end, seconds)) / 2,
            0.5,
            s.label,
            ha="center",
            va="center",
            size=8,
            parse_math=False,
        )
    middle.set(yticks=[], ylim=(0, 1))
    bottom.imshow(
        posteriors[:, likely].T,
        aspect="auto",
        cmap="Blues",
        vmin=0,
        vmax=1,
        interpolation="nearest",
        extent=(0, seconds, len(likely) - 0.5, -0.5),
    )
    bottom.set_yticks(range(len(likely)), [labels[k] for k in likely], size=8, parse_math=False)
    bottom.set(xlabel="Seconds", ylabel="Posterior", xlim=(0, seconds))
    return encoded(figure)
