"""The keys of a recipe's [model] table, grouped by the code that reads them.

The defaults are the `tuned` preset. In a recipe the keys stand side by side, with no groups.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Annotated, Any, Literal

from dsn_speech.core.constraints import Between, NotEmpty, Settings
from dsn_speech.core.errors import DsnError

Offset = Annotated[int, Between(-200, 200)]
Offsets = Annotated[tuple[Offset, ...], NotEmpty()]
Spacings = Annotated[tuple[Annotated[int, Between(0, 20)], ...], NotEmpty()]
Depths = Annotated[tuple[Annotated[int, Between(1, 32)], ...], NotEmpty()]
Widths = Annotated[tuple[Annotated[int, Between(2, 65536)], ...], NotEmpty()]
Epochs = Annotated[tuple[Annotated[float, Between(1e-3, 10000)], ...], NotEmpty()]
Rate = Annotated[float, Between(0, 10)]
Deviation = Annotated[float, Between(0, 10)]

_METHOD_NAMES = {"shampoo": "Shampoo", "adamw": "AdamW", "fista": "FISTA", "adam": "Adam"}


@dataclass(frozen=True)
class BlockSettings(Settings):
    """One block's shape. `layers` and `width` have a value for each block, and the last repeats."""

    hidden: Literal["relu", "sigmoid", "tensor", "fourier"] = "relu"
    readout: Literal["softmax", "ridge"] = "softmax"
    layers: Depths = (3,)
    width: Widths = (256,)
    context: Offsets = (-2, 0, 2)
    scaling: Literal["each", "shared"] = "each"

    def layers_at(self, level: int) -> int:
        return self.layers[min(level, len(self.layers) - 1)]

    def width_at(self, level: int) -> int:
        return self.width[min(level, len(self.width) - 1)]


@dataclass(frozen=True)
class StackingSettings(Settings):
    """How many blocks there are, and what each sees of those below it."""

    blocks: Annotated[int, Between(1, 64)] = 3
    early_stop: bool = False
    average: Annotated[int, Between(1, 64)] = 1
    shifts: Annotated[int, Between(1, 6)] = 1
    lower: Literal["last", "all"] = "last"
    passes: Literal["summary", "posteriors", "states", "outputs"] = "summary"
    lower_context: Offsets = (-16, -10, -6, -4, -2, 0, 2, 4, 6, 10, 16)
    lower_stride: Annotated[int, Between(1, 6)] = 2
    lower_scale: Annotated[float, Between(1e-3, 100)] = 1.0


@dataclass(frozen=True)
class SummarySettings(Settings):
    """For blocks that pass up a summary, which has a row for every `stride` frames."""

    summary: Annotated[int, Between(2, 4096)] = 96
    stride: Annotated[int, Between(1, 6)] = 3
    taps: Annotated[int, Between(0, 10)] = 1
    spacing: Spacings = (1, 2, 1)
    readout_context: Offsets = (-1, 0, 1)
    input_every: Annotated[int, Between(1, 32)] = 3
    chunk: Annotated[int, Between(1, 10000)] = 384

    def offsets_at(self, depth: int) -> tuple[int, ...]:
        """The rows of the summary that a layer reads, if it has `depth` layers below it."""
        if not depth:
            return ()
        gap = self.spacing[(depth - 1) % len(self.spacing)]
        return tuple(sorted({gap * tap for tap in range(-self.taps, self.taps + 1)}))


@dataclass(frozen=True)
class InitialSettings(Settings):
    """Where the first block's weights start."""

    start: Literal["random", "rbm"] = "random"
    start_scale: Annotated[float, Between(1e-6, 100)] = 1.0
    start_bias: Annotated[float, Between(-10, 10)] = 0.0
    rbm_epochs: Annotated[float, Between(1e-3, 1000)] = 1.0
    rbm_rate: Rate = 3e-3


@dataclass(frozen=True)
class MinibatchSettings(Settings):
    """Stochastic descent. `epochs` has a value for each block, and its last repeats."""

    epochs: Epochs = (4.0,)
    batch_size: Annotated[int, Between(1, 1 << 20)] = 3072
    update: Literal["shampoo", "adamw"] = "shampoo"
    readout_rate: Rate = 1.0
    upper_rate: Rate = 1.0
    sync_every: Annotated[int, Between(1, 10000)] = 32
    weight_decay: Rate = 0.1
    input_noise: Deviation = 0.15
    lower_noise: Deviation = 0.15
    dropout: Annotated[float, Between(0, 0.9)] = 0.0

    def epochs_at(self, level: int) -> float:
        return self.epochs[min(level, len(self.epochs) - 1)]


@dataclass(frozen=True)
class ClosedFormSettings(Settings):
    """The ridge readout, and full-batch descent through it."""

    ridge: Annotated[float, Between(1e-9, 1e9)] = 1.0
    round_units: bool = True
    iterations: Annotated[int, Between(0, 100000)] = 20
    optimiser: Literal["fista", "adam"] = "fista"


@dataclass(frozen=True)
class ModelSettings(Settings):
    preset: str = "tuned"
    fit: Literal["minibatch", "full-batch", "detectors"] = "minibatch"
    learning_rate: Rate = 0.01
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"
    block: BlockSettings = field(default_factory=BlockSettings)
    stacking: StackingSettings = field(default_factory=StackingSettings)
    summaries: SummarySettings = field(default_factory=SummarySettings)
    initial: InitialSettings = field(default_factory=InitialSettings)
    minibatch: MinibatchSettings = field(default_factory=MinibatchSettings)
    closed_form: ClosedFormSettings = field(default_factory=ClosedFormSettings)

    def __post_init__(self) -> None:
        block = self.block
        if self.fits_detectors:
            return
        if self.fit == "full-batch" and block.readout != "ridge":
            raise DsnError("fit = 'full-batch' needs the closed form. Set readout = 'ridge'.")
        if self.initial.start == "rbm" and block.hidden not in ("sigmoid", "tensor"):
            raise DsnError("an RBM start needs sigmoid units. Set hidden = 'sigmoid'.")
        if not self.in_one_pass:
            if max(block.layers) > 1 and (self.stacking.blocks > 1 or block.readout == "ridge"):
                raise DsnError(
                    "layers is over 1, but a block that passes up estimates has one hidden layer. "
                    "Set layers = 1, or passes = 'summary', or use preset 'mlp'."
                )
        elif block.readout == "ridge" or self.initial.start == "rbm":
            raise DsnError(
                "passes = 'summary' needs a softmax readout and a random start. "
                "Set passes = 'posteriors'."
            )
        elif len(self.minibatch.epochs) > 1:
            raise DsnError(
                "epochs has several values, but blocks that pass up a summary train together. "
                "Give one."
            )

    @property
    def in_one_pass(self) -> bool:
        """Whether the blocks train together, and not in turn."""
        return self.stacking.passes == "summary" and not self.fits_detectors

    @property
    def fits_detectors(self) -> bool:
        """Whether there is one block, which finds keywords. With `ridge` it is only a readout."""
        return self.fit == "detectors"

    @property
    def most_blocks(self) -> int:
        return 1 if self.fits_detectors else self.stacking.blocks

    @property
    def feature_offsets(self) -> tuple[int, ...]:
        """`context`, moved to the middle of the frames that a row of the summary stands for."""
        middle = (self.summaries.stride - 1) // 2 if self.in_one_pass else 0
        return tuple(middle + offset for offset in self.block.context)

    @property
    def reach(self) -> int:
        """The most frames to either side that can affect a frame's output."""
        stacking = self.stacking
        own = max(map(abs, self.feature_offsets))
        if self.in_one_pass:
            summaries = self.summaries
            depth = sum(map(self.block.layers_at, range(stacking.blocks)))
            rows = sum(max(summaries.offsets_at(below)) for below in range(1, depth))
            rows += max(map(abs, summaries.readout_context))
            return own + summaries.stride * (rows + 1) - 1
        each_block = max(map(abs, stacking.lower_context)) + stacking.lower_stride - 1
        return own + (self.most_blocks - 1) * each_block

    @property
    def descent(self) -> str:
        """How the hidden weights are trained, as results name it."""
        if self.fits_detectors and self.block.readout == "ridge":
            return "none, closed-form detectors"
        if self.fit != "full-batch":
            return f"minibatch {_METHOD_NAMES[self.minibatch.update]}"
        if not self.closed_form.iterations:
            return "none"
        return f"full-batch {_METHOD_NAMES[self.closed_form.optimiser]}"

    @property
    def unused_keys(self) -> set[str]:
        """Those that this way of training never reads."""
        if self.fits_detectors:
            used = {"preset", "fit", "readout", "context", "ridge", "precision"}
            if self.block.readout == "softmax":
                used |= {"hidden", "layers", "width", "start_scale", "start_bias", "learning_rate"}
                used |= asdict(self.minibatch).keys() - {"upper_rate", "lower_noise"}
            return self.as_table().keys() - used
        if self.in_one_pass:
            unused = {"lower", "lower_context", "lower_stride", "upper_rate"}
        else:
            unused = set(asdict(self.summaries))
        if self.fit == "minibatch":
            unused |= {"iterations", "optimiser"}
        else:  # RBMs and the softmax head still take batches.
            unused |= asdict(self.minibatch).keys() - {"batch_size", "sync_every"}
        if self.block.readout != "ridge":
            unused |= {"ridge", "round_units"}
        if self.initial.start != "rbm":
            unused |= {"rbm_epochs", "rbm_rate"}
        return unused

    def as_table(self) -> dict[str, Any]:
        """Every key of the [model] table, with its value."""
        table = asdict(self)
        for group in GROUPS:
            table |= table.pop(group)
        return table

    def changed(self, **keys: Any) -> "ModelSettings":
        """These settings with other values for some keys. Ranges are not checked."""
        values = grouped(self.as_table() | keys)
        groups = {name: group(**values[name]) for name, group in GROUPS.items()}
        return ModelSettings(**values | groups)


GROUPS: dict[str, Any] = {
    item.name: item.type for item in fields(ModelSettings) if is_dataclass(item.type)
}
_GROUP_OF_KEY = {item.name: name for name, group in GROUPS.items() for item in fields(group)}


def grouped(table: Mapping[str, Any]) -> dict[str, Any]:
    """A [model] table in the shape of `ModelSettings`, with a dict for each group."""
    values: dict[str, Any] = {name: {} for name in GROUPS}
    for key, value in table.items():
        holder = values[_GROUP_OF_KEY[key]] if key in _GROUP_OF_KEY else values
        holder[key] = value
    return values
