"""The folder that a run writes, and the finished blocks from which an interrupted run resumes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import real_path, require_folder, require_new, sweep
from dsn_speech.core.runtime import Runtime
from dsn_speech.model.container import Packed, packed_from_first, read_packed, write_packed
from dsn_speech.model.file import validated
from dsn_speech.networks.dsn import Block
from dsn_speech.networks.packing import BlockDescription, pack_blocks, unpack_blocks
from dsn_speech.training.growth import BlockReport, Growth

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


def save_growth(folder: Path, growth: Growth, fingerprint: str) -> None:
    arrays, about = _packed(growth)
    write_packed(folder / UNFINISHED, Packed(arrays, {"fingerprint": fingerprint, **about}))


def load_growth(
    folder: Path, base: tuple[Block, ...], fingerprint: str, *, overwrite: bool
) -> Growth:
    """The blocks that the same run finished before it was cut off, if any."""
    if (folder / UNFINISHED).exists():
        packed = read_packed(folder / UNFINISHED)
        if packed.about.get("fingerprint") == fingerprint:
            return _unpacked(packed, base)
        if not overwrite:
            raise DsnError(
                "holds an unfinished run of another recipe, corpus or version. "
                "Choose another `out`, or pass `overwrite=True` to start afresh.",
                folder,
            )
    return Growth(base)


def share_growth(growth: Growth, runtime: Runtime) -> Growth:
    """Send the first rank's finished blocks to the others, which may not see its disk."""
    if runtime.ranks == 1 or not runtime.count(len(growth.blocks)):
        return growth
    return _unpacked(packed_from_first(_packed(growth), runtime), growth.base)


@dataclass(frozen=True)
class _GrowthDescription:
    network: list[BlockDescription]
    reports: list[BlockReport]


def _packed(growth: Growth) -> Packed:
    blocks, arrays = pack_blocks([*growth.base, *growth.blocks], "network")
    return Packed(arrays, {"network": blocks, "reports": [asdict(r) for r in growth.reports]})


def _unpacked(packed: Packed, base: tuple[Block, ...]) -> Growth:
    about = validated(_GrowthDescription, packed.about)
    blocks = unpack_blocks(about.network, "network", packed.arrays)
    return Growth(base, list(blocks[len(base) :]), about.reports)
