"""The folder that a run writes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import real_path, require_folder, require_new, sweep
from dsn_speech.model.container import read_packed

ALIGNMENTS = "alignments"
MODEL = "model.safetensors"
RECIPE = "recipe.toml"
REPORT = "report.html"
RESULTS = "results.json"
UNFINISHED = "unfinished.safetensors"


def default_folder(name: str, corpus: Path, is_free: Callable[[Path], bool]) -> Path:
    """runs/NAME, or the first of runs/NAME-2, -3 and so on that is free. Never in the corpus."""
    runs = Path("runs")
    name = Path(name).name.lstrip(".")[:60] or "run"
    if real_path(runs).is_relative_to(real_path(corpus)):
        runs = real_path(corpus).parent / "runs"
    return next(filter(is_free, (runs / (f"{name}-{n}" if n > 1 else name) for n in count(1))))


def is_free(folder: Path, fingerprint: str) -> bool:
    if (folder / UNFINISHED).exists():
        return read_packed(folder / UNFINISHED).about.get("fingerprint") == fingerprint
    return not any((folder / name).exists() for name in (MODEL, RECIPE, REPORT, RESULTS))


def require_no_results(folder: Path, *, overwrite: bool) -> None:
    """A run that was cut off while it wrote its results may write them again."""
    require_folder(folder)
    if (folder / UNFINISHED).exists():
        return
    for name in (MODEL, RECIPE, REPORT, RESULTS):
        require_new(folder / name, overwrite=overwrite)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            sweep(folder)
            yield
    except Timeout:
        raise DsnError(
            "is being written by another run. Wait, or choose another `out`.", folder
        ) from None
