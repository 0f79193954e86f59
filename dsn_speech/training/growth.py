"""Growing a stack: in one pass, or with each block frozen and scored before the next starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.probes import blocks_averaged
from dsn_speech.training.blocks import fit_next, fit_together
from dsn_speech.training.detectors import at_word_ends, fit_detectors
from dsn_speech.training.frame_errors import frame_errors
from dsn_speech.training.frames import Frames, Table
from dsn_speech.training.inputs import store_base_estimates, store_estimates
from dsn_speech.training.job import Job
from dsn_speech.training.other_sound import OtherSound
from dsn_speech.training.snapshots import Snapshot, Snapshots


@dataclass(frozen=True)
class BlockReport:
    """One block's frame errors in percent (train's on a sample), and its seconds of training.

    Blocks that train together share their seconds equally. The phone error rates are those of the
    finished model, cut after this block.
    """

    train_error: float
    dev_error: float | None
    seconds: float
    dev_phone_error_rate: float | None = None
    phone_error_rate: float | None = None

    def __str__(self) -> str:
        on_dev = "" if self.dev_error is None else f", dev {self.dev_error:.1f}%"
        return f"frame error train {self.train_error:.1f}%{on_dev} ({self.seconds:.1f} s)"


@dataclass(frozen=True)
class TrainingData:
    """Frames with their targets. `dev` is needed only to stop early, and on the first rank.

    Keyword detectors need `other_sound`, and stand on its blocks.
    """

    train: Frames
    dev: Frames | None
    n_labels: int
    states: int = 1
    other_sound: OtherSound | None = None


@dataclass
class Growth:
    """The blocks trained so far, on top of the frozen `base` of another model.

    `snapshot` is of the descent that is under way, if any.
    """

    base: tuple[Block, ...] = ()
    blocks: list[Block] = field(default_factory=list)
    reports: list[BlockReport] = field(default_factory=list)
    snapshot: Snapshot | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self.blocks or self.snapshot)

    @property
    def place(self) -> str:
        """How far it has come, in words."""
        blocks = [f"after block {len(self.blocks)}"] if self.blocks else []
        return ", ".join(blocks + ([f"at step {self.snapshot.steps}"] if self.snapshot else []))

    def depth(self, settings: ModelSettings) -> int:
        """How many blocks to keep. Stopping early drops the first that is no help, and the rest."""
        errors = [report.dev_error for report in self.reports if report.dev_error is not None]
        if settings.stacking.early_stop:
            for depth, (lower, upper) in enumerate(pairwise(errors), start=1):
                if upper >= lower:
                    return depth
        return len(self.blocks)

    def stack(self, settings: ModelSettings) -> Stack:
        """The network that the kept blocks make."""
        depth = self.depth(settings)
        blocks = (*self.base, *self.blocks[:depth])
        stacking = settings.stacking
        return Stack(blocks, blocks_averaged(stacking.average, depth), stacking.shifts)


def grow(
    data: TrainingData,
    settings: ModelSettings,
    *,
    seed: int = 0,
    runtime: Runtime = CPU,
    progress: Progress = QUIET,
    growth: Growth | None = None,
    save: Callable[[Growth], None] = lambda growth: None,
) -> Growth:
    """Add blocks until there are as many as `settings` asks, or dev stops improving.

    Args:
        growth: What to go on from, which is then added to in place.
        save: Called with all so far, whenever blocks are finished or there is a new snapshot.
    """
    growth = growth or Growth()
    estimates = _stored_estimates(data, settings, growth.base)
    train = data.train.working_copy(runtime.device, estimates)
    dev = data.dev.working_copy(runtime.device, estimates) if data.dev else None
    if runtime.count(int(train.labelled() == 0)):
        raise DsnError(
            "a training process has no labelled frames. Use more data or fewer processes."
        )
    sets = [train, dev] if dev else [train]
    moments = _moments(train.features, settings.block.scaling, runtime)
    features = View(FEATURES, settings.feature_offsets, *moments)
    n_outputs = data.n_labels * data.states

    def keep(snapshot: Snapshot | None) -> None:
        growth.snapshot = snapshot
        save(growth)

    while settings.most_blocks > len(growth.blocks) == growth.depth(settings):
        snapshots = Snapshots(runtime, growth.snapshot, keep)
        level = len(growth.blocks)
        views = (features, *_lower_views(growth, settings, sets, runtime))
        job = Job(train, views, n_outputs, settings, level, seed, runtime, progress, snapshots)
        if settings.fits_detectors:
            if not (sound := data.other_sound):
                raise DsnError("fit = 'detectors' is for a recipe of keywords. Choose another.")
            job = replace(job, views=(sound.view(settings.block.context),))
            blocks = [fit_detectors(job, sound).to(CPU)]
            # A detector answers only where a keyword ends, so its errors are counted only there.
            job = replace(job, frames=at_word_ends(train, sound)).wide()
            dev = dev and at_word_ends(dev, sound)
        elif settings.in_one_pass:
            blocks = fit_together(job, data.states)
        else:
            blocks = fit_next(job, growth.blocks[-1] if level else None, data.states)
        seconds = snapshots.seconds / len(blocks)
        reports = [
            BlockReport(*errors, seconds) for errors in frame_errors(blocks, growth.base, job, dev)
        ]
        growth.blocks += blocks
        growth.reports += reports
        keep(None)
        for number, report in enumerate(reports, start=level + 1):
            progress.say(f"block {number}: {report}")

    if growth.depth(settings) < len(growth.blocks):
        progress.say(f"dev stopped improving, so the model ends at block {growth.depth(settings)}")
    return growth


def _lower_views(
    growth: Growth, settings: ModelSettings, sets: Sequence[Frames], runtime: Runtime
) -> list[View]:
    """What the next block sees of frozen ones, after storing that in the `sets`, train first.

    To every block, the top of a base model is more features.
    """
    stacking = settings.stacking
    n_base = len(growth.base)
    own = range(n_base, n_base + len(growth.blocks))
    offsets = {n_base - 1: settings.feature_offsets} if n_base else {}
    offsets |= dict.fromkeys(own if stacking.lower == "all" else own[-1:], stacking.lower_context)
    for frames in sets:
        if n_base and not frames.estimates:
            store_base_estimates(growth.base, frames, runtime)
        store_estimates([*growth.base, *growth.blocks], offsets.keys(), frames, runtime)
    views = []
    for source, at in offsets.items():
        mean, scale = _moments(sets[0].estimates[source], "shared", runtime)
        views.append(View(source, at, mean, scale * stacking.lower_scale))
    return views


def _stored_estimates(data: TrainingData, settings: ModelSettings, base: Sequence[Block]) -> float:
    """The most values a frame that lower blocks' estimates take at one time."""
    stacking = settings.stacking
    of_base = base[-1].n_estimates / base[-1].stride if base else 0
    if settings.in_one_pass:
        return of_base
    width = data.n_labels if stacking.passes == "posteriors" else data.n_labels * data.states
    # A new table is filled from the one below, so two exist even if only the last is kept.
    tables = stacking.blocks - 1 if stacking.lower == "all" else min(stacking.blocks - 1, 2)
    return tables * width / stacking.lower_stride + of_base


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
