"""Growing a stack: each block is trained, frozen and scored before the next one starts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.core.settings import ModelSettings
from dsn_speech.networks.block import Block
from dsn_speech.networks.inputs import FEATURES, InputReader, View
from dsn_speech.networks.stack import Stack, store_estimates
from dsn_speech.training.blocks import fit_block
from dsn_speech.training.frames import Frames, Table
from dsn_speech.training.job import Job

_TRAIN_ERROR_FRAMES = 1 << 13


@dataclass(frozen=True)
class Report:
    """One block's frame errors in percent (train's on a sample), and its seconds of training."""

    train_error: float
    dev_error: float | None
    seconds: float


@dataclass(frozen=True)
class Data:
    """`dev` is needed only to stop early, and only on the first rank."""

    train: Frames
    dev: Frames | None
    n_labels: int
    states: int = 1


@dataclass
class Growth:
    """The blocks trained so far, on top of the frozen `base` of another model."""

    base: tuple[Block, ...] = ()
    blocks: list[Block] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)

    @property
    def stalled(self) -> bool:
        errors = [report.dev_error for report in self.reports if report.dev_error is not None]
        return len(errors) > 1 and errors[-1] >= errors[-2]

    def stack(self, settings: ModelSettings) -> Stack:
        kept = self.blocks[:-1] if settings.early_stop and self.stalled else self.blocks
        # The first block sees no estimates, and is too weak to be averaged in.
        return Stack((*self.base, *kept), max(1, min(settings.average, len(kept) - 1)))


def grow(
    data: Data,
    settings: ModelSettings,
    *,
    seed: int = 0,
    runtime: Runtime = CPU,
    progress: Progress = QUIET,
    growth: Growth | None = None,
    on_block: Callable[[Growth], None] = lambda growth: None,
) -> Growth:
    """Add blocks to `growth` until it has `settings.blocks`, or dev stops improving."""
    growth = growth or Growth()
    estimates = _stored_estimates(data, settings, growth.base)
    train = data.train.working_copy(runtime.device, estimates)
    dev = data.dev.working_copy(runtime.device, estimates) if data.dev else None
    if runtime.count(not train.labelled()):
        raise DsnError(
            "a training process has no labelled frames. Use more data or fewer processes."
        )
    features = View(
        FEATURES, settings.context, *_moments(train.features, settings.scaling, runtime)
    )
    while len(growth.blocks) < settings.blocks and not (settings.early_stop and growth.stalled):
        started, level = time.perf_counter(), len(growth.blocks)
        sources = _sources(len(growth.base), level, settings)
        for frames in (train, dev) if dev else (train,):
            store_estimates([*growth.base, *growth.blocks], sources, frames, runtime)
        views = [
            View(
                k,
                settings.context if k < len(growth.base) else settings.lower_context,
                *_moments(train.estimates[k], "shared", runtime),
            )
            for k in sources
        ]
        n_outputs = data.n_labels * data.states
        job = Job(train, (features, *views), n_outputs, settings, level, seed, runtime, progress)
        block = fit_block(job, growth.blocks[-1] if level else None, data.states)
        seconds = time.perf_counter() - started
        sample = next(
            train.batches(min(_TRAIN_ERROR_FRAMES, job.own_frames), job.generator("error"))
        )
        train_error = _error(block, train, sample, runtime)
        dev_error = _error(block, dev, torch.cat([*dev.chunks(len(dev))]), runtime) if dev else None
        report = Report(train_error, runtime.from_first(dev_error), seconds)
        growth.blocks.append(block)
        growth.reports.append(report)
        on_block(growth)
        on_dev = "" if report.dev_error is None else f", dev {report.dev_error:.1f}%"
        progress.say(
            f"block {level + 1}: frame error train {train_error:.1f}%{on_dev} ({seconds:.1f} s)"
        )
    if settings.early_stop and growth.stalled:
        progress.say(f"dev stopped improving, so block {len(growth.blocks)} is left out")
    return growth


def _stored_estimates(data: Data, settings: ModelSettings, base: Sequence[Block]) -> float:
    """The most values a frame that lower blocks' estimates take at one time."""
    each = data.n_labels * (1 if settings.passes == "posteriors" else data.states)
    # A new table is filled from the one below, so two exist even if only the last is kept.
    tables = settings.blocks - 1 if settings.lower == "all" else min(settings.blocks - 1, 2)
    return tables * each / settings.lower_stride + sum(b.n_estimates / b.stride for b in base)


def _sources(n_base: int, level: int, settings: ModelSettings) -> list[int]:
    """The lower blocks that a block sees. To each, the top of a base model is more features."""
    own = range(n_base, n_base + level)
    return [*range(n_base)[-1:], *(own if settings.lower == "all" else own[-1:])]


def _moments(table: Table, scaling: str, runtime: Runtime) -> tuple[Tensor, Tensor]:
    """Each column's mean, and the scale that gives each, or all together, unit variance."""
    sums = torch.zeros(2, table.rows.shape[1], dtype=torch.float64, device=runtime.device)
    for rows in table.rows.split(max(1, (1 << 18) // table.rows.shape[1])):
        wide = rows.to(runtime.device, torch.float64, copy=True)
        sums[0] += wide.sum(dim=0)
        sums[1] += wide.square_().sum(dim=0)
    mean, square = runtime.total(sums).cpu() / runtime.count(len(table.rows))
    variance = square - mean**2
    if scaling == "shared":
        variance = variance.mean().expand_as(mean)
    constant = variance <= 1e-12 * square + 1e-30
    return mean.float(), torch.where(constant, 1, variance).rsqrt().float()


def _error(block: Block, frames: Frames, index: Tensor, runtime: Runtime) -> float:
    block, size = block.to(runtime), min(len(index), runtime.chunk_rows(block.widest))
    reader = InputReader(block.views, frames, size, runtime)
    wrong = sum(
        (block.logits(block.outputs(reader(part))).argmax(dim=1) != reader.targets(part)).sum()
        for part in index.split(size)
    )
    return 100 * int(wrong) / len(index)
