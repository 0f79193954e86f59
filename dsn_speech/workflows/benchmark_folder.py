"""The folder that a benchmark writes: whose it is, its finished runs, and its tables and plots."""

import json
from collections.abc import Sequence
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import sweep, write_bytes, write_json, write_text
from dsn_speech.formats.text import one_line
from dsn_speech.model.file import validated
from dsn_speech.workflows.comparison import BenchmarkResult, FinishedRun
from dsn_speech.workflows.report.page import benchmark_report
from dsn_speech.workflows.report.plots import error_against_time
from dsn_speech.workflows.report.sweep_plot import sweep_plots

_SWEEP_FILES = ("sweep.png", "sweep.pdf")
_FILES = (
    "benchmark.json",
    "benchmark.md",
    "benchmark.csv",
    "benchmark.tex",
    "benchmark.png",
    "report.html",
    *_SWEEP_FILES,
)
_CORPUS = ".corpus"


def claim(folder: Path, corpus: Sequence[str], *, overwrite: bool) -> None:
    if not is_free(folder, corpus):
        if not overwrite:
            raise DsnError(
                "holds results that are not of a benchmark on this corpus. "
                "Choose another `out`, or pass `overwrite=True`.",
                folder,
            )
        for stale in (*(folder / name for name in _FILES), *folder.glob("hypotheses/*-seed*.txt")):
            stale.unlink(missing_ok=True)
    write_text(folder / _CORPUS, "\n".join(corpus))
    sweep(folder / "rows")
    sweep(folder / "hypotheses")


def is_free(folder: Path, corpus: Sequence[str]) -> bool:
    """Whether a folder holds no results, or only those of a benchmark on this corpus."""
    if (folder / _CORPUS).is_file():
        return bool(set((folder / _CORPUS).read_text(errors="replace").split()) & set(corpus))
    return not any((folder / name).exists() for name in _FILES)


def stored_run(path: Path) -> FinishedRun | None:
    try:
        return validated(FinishedRun, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def store_run(path: Path, run: FinishedRun) -> None:
    write_json(path, vars(run) | {"record": run.record.as_dict()})


def write_hypotheses(folder: Path, name: str, run: FinishedRun) -> None:
    lines = (
        " ".join(one_line(word, "_") for word in (key, *said)) + "\n"
        for key, said in run.hypotheses.items()
    )
    write_text(folder / "hypotheses" / f"{name}.txt", "".join(lines))


def write_result(result: BenchmarkResult, first_runs: Sequence[FinishedRun]) -> None:
    """`first_runs` has one for each row."""
    out = result.folder
    pictures = {"Error against training time": error_against_time(result.rows)}
    write_text(out / "benchmark.md", result.markdown())
    write_text(out / "benchmark.csv", result.csv())
    write_text(out / "benchmark.tex", result.formatted("latex").replace("±", r"$\pm$") + "\n")
    write_bytes(out / "benchmark.png", *pictures.values())
    if result.swept_keys:
        png, pdf = sweep_plots(result)
        write_bytes(out / "sweep.png", png)
        write_bytes(out / "sweep.pdf", pdf)
        pictures["Error against the swept values"] = png
    write_text(out / "report.html", benchmark_report(result, first_runs, pictures))
    write_json(out / "benchmark.json", [row.as_dict() for row in result.rows])
