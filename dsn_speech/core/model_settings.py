"""The keys of a recipe's [model] table, grouped by the code that reads them, and the presets.

The defaults are the `tuned` preset. In a recipe the keys stand side by side, with no groups.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Annotated, Any, Literal

from dsn_speech.core.constraints import Between, NotEmpty, Settings
from dsn_speech.core.errors import DsnError, suggest

Offsets = Annotated[tuple[Annotated[int, Between(-200, 200)], ...], NotEmpty()]
Widths = Annotated[tuple[Annotated[int, Between(2, 65536)], ...], NotEmpty()]
Epochs = Annotated[tuple[Annotated[float, Between(1e-3, 10000)], ...], NotEmpty()]
Rate = Annotated[float, Between(0, 10)]
Deviation = Annotated[float, Between(0, 10)]


@dataclass(frozen=True)
class BlockSettings(Settings):
    """One block's shape. `width` has a value for each block, and its last repeats."""

    hidden: Literal["relu", "sigmoid", "tensor", "fourier"] = "relu"
    readout: Literal["softmax", "ridge"] = "softmax"
    layers: Annotated[int, Between(1, 16)] = 1
    width: Widths = (512,)
    context: Offsets = (-2, 0, 2)
    scaling: Literal["each", "shared"] = "each"

    def width_at(self, level: int) -> int:
        return self.width[min(level, len(self.width) - 1)]


@dataclass(frozen=True)
class StackingSettings(Settings):
    """How many blocks there are, and what each sees of those below it."""

    blocks: Annotated[int, Between(1, 64)] = 6
    early_stop: bool = True
    average: Annotated[int, Between(1, 64)] = 1
    lower: Literal["last", "all"] = "last"
    passes: Literal["posteriors", "states", "outputs"] = "posteriors"
    lower_context: Offsets = (-16, -10, -6, -4, -2, 0, 2, 4, 6, 10, 16)
    lower_stride: Annotated[int, Between(1, 6)] = 2


@dataclass(frozen=True)
class InitialSettings(Settings):
    """Where the first block's weights start."""

    start: Literal["random", "rbm"] = "random"
    start_scale: Annotated[float, Between(1e-6, 100)] = 0.5
    rbm_epochs: Annotated[float, Between(1e-3, 1000)] = 1.0
    rbm_rate: Rate = 3e-3


@dataclass(frozen=True)
class MinibatchSettings(Settings):
    """Stochastic descent. `epochs` has a value for each block, and its last repeats."""

    epochs: Epochs = (1.0,)
    batch_size: Annotated[int, Between(1, 1 << 20)] = 512
    weight_decay: Rate = 0.1
    input_noise: Deviation = 0.3
    lower_noise: Deviation = 0.15
    dropout: Annotated[float, Between(0, 0.9)] = 0.0

    def epochs_at(self, level: int) -> float:
        return self.epochs[min(level, len(self.epochs) - 1)]


@dataclass(frozen=True)
class ClosedFormSettings(Settings):
    """The ridge readout, and full-batch descent through it."""

    ridge: Annotated[float, Between(1e-9, 1e9)] = 1.0
    iterations: Annotated[int, Between(0, 100000)] = 20
    optimiser: Literal["fista", "adam"] = "fista"


@dataclass(frozen=True)
class ModelSettings(Settings):
    preset: str = "tuned"
    fit: Literal["minibatch", "full-batch"] = "minibatch"
    learning_rate: Rate = 4e-3
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"
    block: BlockSettings = field(default_factory=BlockSettings)
    stacking: StackingSettings = field(default_factory=StackingSettings)
    initial: InitialSettings = field(default_factory=InitialSettings)
    minibatch: MinibatchSettings = field(default_factory=MinibatchSettings)
    closed_form: ClosedFormSettings = field(default_factory=ClosedFormSettings)

    def __post_init__(self) -> None:
        block = self.block
        if self.fit == "full-batch" and block.readout != "ridge":
            raise DsnError("fit = 'full-batch' needs the closed form. Set readout = 'ridge'.")
        if block.layers > 1 and (self.stacking.blocks > 1 or block.readout == "ridge"):
            raise DsnError("a DSN block has one hidden layer. Set layers = 1, or use preset 'mlp'.")
        if self.initial.start == "rbm" and block.hidden not in ("sigmoid", "tensor"):
            raise DsnError("an RBM start needs sigmoid units. Set hidden = 'sigmoid'.")

    @property
    def reach(self) -> int:
        """The most frames to either side that can affect a frame's output."""
        stacking = self.stacking
        each_block = max(map(abs, stacking.lower_context)) + stacking.lower_stride - 1
        return max(map(abs, self.block.context)) + (stacking.blocks - 1) * each_block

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


_PAPER: dict[str, Any] = {
    "hidden": "sigmoid",
    "readout": "ridge",
    "fit": "full-batch",
    "blocks": 4,
    "context": tuple(range(-5, 6)),
    "passes": "outputs",
    "lower_context": (0,),
    "lower_stride": 1,
    "start_scale": 1.0,
    "learning_rate": 0.01,
    "weight_decay": 0.0,
    "input_noise": 0.0,
    "lower_noise": 0.0,
}
_DEEP: dict[str, Any] = {
    "blocks": 1,
    "layers": 3,
    "context": (-12, -8, -5, -2, 0, 2, 5, 8, 12),
    "start_scale": 1.0,
}
PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {},
    "paper": _PAPER,
    "tensor": _PAPER
    | {"hidden": "tensor", "width": (40,), "learning_rate": 0.03, "optimiser": "adam"},
    "kernel": _PAPER
    | {"hidden": "fourier", "width": (2048,), "iterations": 0, "ridge": 0.01, "start_scale": 0.25},
    "dbn": _DEEP
    | {
        "hidden": "sigmoid",
        "start": "rbm",
        "rbm_epochs": 0.3,
        "start_scale": 2.0,
        "epochs": (6.0,),
        "learning_rate": 0.01,
        "batch_size": 1024,
        "weight_decay": 0.02,
        "input_noise": 0.2,
    },
    "mlp": _DEEP
    | {"epochs": (4.0,), "learning_rate": 2e-3, "input_noise": 0.4, "weight_decay": 0.15},
}


def preset_values(name: str) -> dict[str, Any]:
    """The keys in which a preset differs from the defaults."""
    if name not in PRESETS:
        raise DsnError(f"unknown preset {name!r}. {suggest(name, PRESETS)}")
    return PRESETS[name] | {"preset": name}


def preset(name: str, **changes: Any) -> ModelSettings:
    return ModelSettings().changed(**preset_values(name) | changes)
