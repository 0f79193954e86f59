"""Growing a stack: each block is trained, frozen and scored before the next one starts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import ModelSettings, StackingSettings
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.networks.dsn import FEATURES, Block, Stack, View
from dsn_speech.training.blocks import fit_block
from dsn_speech.training.frames import Frames, Table
from dsn_speech.training.inputs import InputReader, store_estimates
from dsn_speech.training.job import Job

_TRAIN_ERROR_FRAMES = 1 << 13


@dataclass(frozen=True)
class BlockReport:
    """One block's frame errors in percent (train's on a sample), and its seconds of training."""

    train_error: float
    dev_error: float | None
    seconds: float

    def __str__(self) -> str:
        on_dev = "" if self.dev_error is None else f", dev {self.dev_error:.1f}%"
        return f"frame error train {self.train_error:.1f}%{on_dev} ({self.seconds:.1f} s)"


@dataclass(frozen=True)
class TrainingData:
    """Frames with their targets. `dev` is needed only to stop early, and on the first rank."""

    train: Frames
    dev: Frames | None
    n_labels: int
    states: int = 1


@dataclass
class Growth:
    """The blocks trained so far, on top of the frozen `base` of another model."""

    base: tuple[Block, ...] = ()
    blocks: list[Block] = field(default_factory=list)
    reports: list[BlockReport] = field(default_factory=list)

    @property
    def stalled(self) -> bool:
        errors = [report.dev_error for report in self.reports if report.dev_error is not None]
        return len(errors) > 1 and errors[-1] >= errors[-2]

    def stack(self, settings: ModelSettings) -> Stack:
        """The network that these blocks make, without a last one that did not help."""
        kept = self.blocks[:-1] if settings.stacking.early_stop and self.stalled else self.blocks
        # The first block sees no estimates, and is too weak to be averaged in.
        return Stack((*self.base, *kept), max(1, min(settings.stacking.average, len(kept) - 1)))


def grow(
    data: TrainingData,
    settings: ModelSettings,
    *,
    seed: int = 0,
    runtime: Runtime = CPU,
    progress: Progress = QUIET,
    growth: Growth | None = None,
    on_block: Callable[[Growth], None] = lambda growth: None,
) -> Growth:
    """Add blocks until there are as many as `settings` asks, or dev stops improving.

    Args:
        growth: Blocks to go on from, which is then added to in place.
        on_block: Called after each block, with all so far.
    """
    growth = growth or Growth()
    stacking = settings.stacking
    estimates = _stored_estimates(data, stacking, growth.base)
    train = data.train.working_copy(runtime.device, estimates)
    dev = data.dev.working_copy(runtime.device, estimates) if data.dev else None
    if runtime.count(int(train.labelled() == 0)):
        raise DsnError(
            "a training process has no labelled frames. Use more data or fewer processes."
        )
    mean, scale = _moments(train.features, settings.block.scaling, runtime)
    features = View(FEATURES, settings.block.context, mean, scale)
    n_outputs = data.n_labels * data.states

    while len(growth.blocks) < stacking.blocks and not (stacking.early_stop and growth.stalled):
        started = time.perf_counter()
        level = len(growth.blocks)
        sources = _sources(len(growth.base), level, stacking)
        store_estimates([*growth.base, *growth.blocks], sources, train, runtime)
        if dev:
            store_estimates([*growth.base, *growth.blocks], sources, dev, runtime)
        views = [features]
        for source in sources:
            is_base = source < len(growth.base)
            offsets = settings.block.context if is_base else stacking.lower_context
            views.append(
                View(source, offsets, *_moments(train.estimates[source], "shared", runtime))
            )
        job = Job(train, tuple(views), n_outputs, settings, level, seed, runtime, progress)
        block = fit_block(job, growth.blocks[-1] if level else None, data.states)
        report = _report(block, job, dev, seconds=time.perf_counter() - started)
        growth.blocks.append(block)
        growth.reports.append(report)
        on_block(growth)
        progress.say(f"block {level + 1}: {report}")

    if stacking.early_stop and growth.stalled:
        progress.say(f"dev stopped improving, so block {len(growth.blocks)} is left out")
    return growth


def _report(block: Block, job: Job, dev: Frames | None, seconds: float) -> BlockReport:
    size = min(_TRAIN_ERROR_FRAMES, job.own_frames)
    sample = next(job.frames.batches(size, job.generator("error")))
    train_error = _error(block, job.frames, sample, job.runtime)
    dev_error = None
    if dev:
        dev_error = _error(block, dev, torch.cat([*dev.chunks(len(dev))]), job.runtime)
    return BlockReport(train_error, job.runtime.from_first(dev_error), seconds)


def _stored_estimates(
    data: TrainingData, stacking: StackingSettings, base: Sequence[Block]
) -> float:
    """The most values a frame that lower blocks' estimates take at one time."""
    width = data.n_labels if stacking.passes == "posteriors" else data.n_labels * data.states
    # A new table is filled from the one below, so two exist even if only the last is kept.
    tables = stacking.blocks - 1 if stacking.lower == "all" else min(stacking.blocks - 1, 2)
    return tables * width / stacking.lower_stride + sum(b.n_estimates / b.stride for b in base)


def _sources(n_base: int, level: int, stacking: StackingSettings) -> list[int]:
    """The lower blocks that a block sees. To each, the top of a base model is more features."""
    top_of_base = [n_base - 1] if n_base else []
    own = list(range(n_base, n_base + level))
    return top_of_base + (own if stacking.lower == "all" else own[-1:])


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
    block = block.to(runtime)
    size = min(len(index), runtime.chunk_rows(block.widest))
    reader = InputReader(block.views, frames, size, runtime)
    wrong = sum(
        (block.logits(block.forward(reader(part))).argmax(dim=1) != reader.targets(part)).sum()
        for part in index.split(size)
    )
    return 100 * int(wrong) / len(index)
