"""The file from which an interrupted run resumes: finished blocks, and the descent under way."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from dsn_speech.core.runtime import Runtime
from dsn_speech.model.container import Packed, packed_from_first, read_packed, write_packed
from dsn_speech.model.file import validated
from dsn_speech.networks.block import Block
from dsn_speech.networks.packing import BlockDescription, pack_blocks, unpack_blocks
from dsn_speech.training.growth import BlockReport, Growth
from dsn_speech.training.snapshots import Snapshot


def save_growth(path: Path, growth: Growth, fingerprint: str) -> None:
    arrays, about = _packed(growth)
    write_packed(path, Packed(arrays, {"fingerprint": fingerprint, **about}))


def load_growth(path: Path, base: tuple[Block, ...], fingerprint: str) -> Growth | None:
    """What the same run had done before it was cut off. None if the file is another run's."""
    if not path.exists():
        return Growth(base)
    packed = read_packed(path)
    return _unpacked(packed, base) if packed.about.get("fingerprint") == fingerprint else None


def share_growth(growth: Growth, runtime: Runtime) -> Growth:
    """Send what the first rank has to the others, which may not see its disk."""
    if runtime.ranks == 1 or not runtime.count(growth.has_begun):
        return growth
    return _unpacked(packed_from_first(_packed(growth), runtime), growth.base)


@dataclass(frozen=True)
class _SnapshotDescription:
    steps: int
    seconds: float


@dataclass(frozen=True)
class _GrowthDescription:
    network: list[BlockDescription]
    reports: list[BlockReport]
    snapshot: _SnapshotDescription | None = None


def _packed(growth: Growth) -> Packed:
    blocks, arrays = pack_blocks([*growth.base, *growth.blocks], "network")
    about: dict[str, Any] = {"network": blocks, "reports": [asdict(r) for r in growth.reports]}
    if snapshot := growth.snapshot:
        arrays["snapshot"] = snapshot.states.numpy()
        about["snapshot"] = {"steps": snapshot.steps, "seconds": snapshot.seconds}
    return Packed(arrays, about)


def _unpacked(packed: Packed, base: tuple[Block, ...]) -> Growth:
    about = validated(_GrowthDescription, packed.about)
    blocks = unpack_blocks(about.network, "network", packed.arrays)
    snapshot = None
    if about.snapshot:
        snapshot = Snapshot(torch.from_numpy(packed.arrays["snapshot"]), **asdict(about.snapshot))
    return Growth(base, list(blocks[len(base) :]), about.reports, snapshot)
