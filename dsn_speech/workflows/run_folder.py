"""The folder that a run writes, and the finished blocks from which an interrupted run resumes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import real_path, require_folder, require_new, sweep
from dsn_speech.core.runtime import Runtime
from dsn_speech.model.file import read_arrays, write_arrays
from dsn_speech.networks.block import Block
from dsn_speech.networks.packing import Arrays, pack_blocks, unpack_blocks
from dsn_speech.training.growth import Growth, Report

MODEL, RECIPE, REPORT, RESULTS = "model.safetensors", "recipe.toml", "report.html", "results.json"
UNFINISHED = "unfinished.safetensors"


def default_folder(name: str, corpus: Path, is_free: Callable[[Path], bool]) -> Path:
    """runs/NAME, or the first of runs/NAME-2, -3 and so on that is free. Never in the corpus."""
    runs, name = Path("runs"), Path(name).name.lstrip(".")[:60] or "run"
    if real_path(runs).is_relative_to(real_path(corpus)):
        runs = real_path(corpus).parent / "runs"
    return next(filter(is_free, (runs / (f"{name}-{n}" if n > 1 else name) for n in count(1))))


def is_free(folder: Path, fingerprint: str) -> bool:
    if (folder / UNFINISHED).exists():
        return read_arrays(folder / UNFINISHED)[1].get("fingerprint") == fingerprint
    return not any((folder / name).exists() for name in (MODEL, RECIPE, REPORT, RESULTS))


def require_no_results(folder: Path, *, overwrite: bool) -> None:
    """A run that was cut off while it wrote its results may write them again."""
    require_folder(folder)
    for name in () if (folder / UNFINISHED).exists() else (MODEL, RECIPE, REPORT, RESULTS):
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
            "is being written by another run. Wait, or choose another --out.", folder
        ) from None


def save_growth(folder: Path, growth: Growth, fingerprint: str) -> None:
    arrays: Arrays = {}
    blocks = pack_blocks([*growth.base, *growth.blocks], "network", arrays)
    reports = [asdict(report) for report in growth.reports]
    write_arrays(
        folder / UNFINISHED,
        arrays,
        {"fingerprint": fingerprint, "network": blocks, "reports": reports},
    )


def load_growth(
    folder: Path, base: tuple[Block, ...], fingerprint: str, *, overwrite: bool
) -> Growth:
    """The blocks that the same run finished before it was cut off, if any."""
    if (folder / UNFINISHED).exists():
        arrays, about = read_arrays(folder / UNFINISHED)
        if about.get("fingerprint") == fingerprint:
            return _restored(base, about["network"], arrays, about["reports"])
        if not overwrite:
            raise DsnError(
                "holds an unfinished run of another recipe, corpus or version. "
                "Choose another --out, or pass --overwrite to start afresh.",
                folder,
            )
    return Growth(base)


def share_growth(growth: Growth, runtime: Runtime) -> Growth:
    """Send the first rank's finished blocks to the others, which may not see its disk."""
    if runtime.ranks == 1 or not runtime.count(len(growth.blocks)):
        return growth
    arrays: Arrays = {}
    described = pack_blocks([*growth.base, *growth.blocks], "network", arrays)
    shapes = {name: array.shape for name, array in arrays.items()}
    described, shapes, reports = runtime.from_first(
        [described, shapes, list(map(asdict, growth.reports))]
    )
    for name, shape in shapes.items():
        tensor = torch.tensor(arrays[name]) if runtime.rank == 0 else torch.empty(shape)
        arrays[name] = runtime.agree(tensor.to(runtime.device)).cpu().numpy()
    return _restored(growth.base, described, arrays, reports)


def _restored(
    base: tuple[Block, ...], described: list[Any], arrays: Arrays, reports: list[Any]
) -> Growth:
    blocks = unpack_blocks(described, "network", arrays)[len(base) :]
    return Growth(base, list(blocks), [Report(**report) for report in reports])
