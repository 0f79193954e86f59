"""Every recipe key, with its default and its range. docs/recipes.md explains them.

These are plain dataclasses, so that the numerical core needs no validation library.
"""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

from dsn_speech.core.errors import DsnError, suggest


def _ranged(default: Any, lowest: float, highest: float) -> Any:
    """A field whose value, or each of whose values, lies in [lowest, highest]."""
    return field(default=default, metadata={"range": (lowest, highest)})


@dataclass(frozen=True)
class Settings:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    def __post_init__(self) -> None:
        for item in fields(self):
            if "range" in item.metadata:
                (lowest, highest), value = item.metadata["range"], getattr(self, item.name)
                values = value if isinstance(value, tuple) else (value,)
                if not values or not all(lowest <= v <= highest for v in values):
                    raise DsnError(f"{item.name} is {value!r}. Give from {lowest} to {highest}.")


@dataclass(frozen=True)
class CorpusSettings(Settings):
    layout: Literal["auto", "timed", "timit", "kaldi", "clips", "demo"] = "auto"
    tier: str = ""
    map: str = ""
    empty: Literal["auto", "silence", "ignore"] = "auto"
    pattern: str = ""
    channel: int = _ranged(0, 0, 1024)
    encoding: str = ""
    background: str = ""
    words: tuple[str, ...] = ()
    test_speakers: tuple[str, ...] = ()
    test_pattern: str = ""
    train_share: float = _ranged(1.0, 1e-4, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise DsnError(
                f"encoding {self.encoding!r} is not known. Give one such as cp1252, mac_roman, "
                "cp1251 or shift_jis."
            ) from None

    @property
    def channel_index(self) -> int | None:
        """Users count channels from 1, and 0 mixes them. A `Source` counts from 0."""
        return self.channel - 1 if self.channel else None


@dataclass(frozen=True)
class FeatureSettings(Settings):
    kind: Literal["mfcc", "fbank", "npy"] = "mfcc"
    sample_rate: int = _ranged(16000, 4000, 192000)
    window_ms: float = _ranged(25.0, 2, 200)
    hop_ms: float = _ranged(10.0, 1, 200)
    mels: int = _ranged(24, 4, 256)
    cepstra: int = _ranged(13, 1, 256)
    deltas: int = _ranged(2, 0, 2)
    normalise: Literal["speech", "peak", "none"] = "speech"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind == "mfcc" and self.cepstra > self.mels:
            raise DsnError("cepstra is more than mels. Lower it.")
        if self.kind != "npy" and self.hop_ms > self.window_ms:
            raise DsnError("hop_ms is more than window_ms, which would skip audio. Lower it.")

    @property
    def window_size(self) -> int:
        return round(self.window_ms * self.sample_rate / 1000)

    @property
    def hop_size(self) -> int:
        return round(self.hop_ms * self.sample_rate / 1000)

    @property
    def hop(self) -> float:
        """Seconds between frames."""
        return self.hop_ms / 1000 if self.kind == "npy" else self.hop_size / self.sample_rate

    @property
    def fft_size(self) -> int:
        return 1 << (self.window_size - 1).bit_length()


@dataclass(frozen=True)
class LabelSettings(Settings):
    states: int = _ranged(3, 1, 8)
    state_labels: Literal["thirds", "realigned"] = "thirds"


@dataclass(frozen=True)
class AugmentSettings(Settings):
    """From `noise` on, each key but `noise_snr` is the share of copies that get that change."""

    copies: int = _ranged(0, 0, 100)
    speed: float = _ranged(0.1, 0, 0.5)
    voice: float = _ranged(0.0, 0, 1)
    padding: float = _ranged(0.0, 0, 5)
    noise: float = _ranged(0.0, 0, 1)
    noise_snr: tuple[float, float] = _ranged((10.0, 40.0), -10, 100)
    echo: float = _ranged(0.0, 0, 1)
    narrow_band: float = _ranged(0.0, 0, 1)
    gain: float = _ranged(0.0, 0, 1)
    excerpt: float = _ranged(0.0, 0, 1)


@dataclass(frozen=True)
class ModelSettings(Settings):
    """The defaults are the `tuned` preset. A list of widths or epochs gives one for each block."""

    preset: str = "tuned"
    hidden: Literal["relu", "sigmoid", "tensor", "fourier"] = "relu"
    readout: Literal["softmax", "ridge"] = "softmax"
    fit: Literal["minibatch", "full-batch"] = "minibatch"
    blocks: int = _ranged(6, 1, 64)
    early_stop: bool = True
    average: int = _ranged(1, 1, 64)
    layers: int = _ranged(1, 1, 16)
    width: tuple[int, ...] = _ranged((512,), 2, 65536)
    context: tuple[int, ...] = _ranged((-2, 0, 2), -200, 200)
    scaling: Literal["each", "shared"] = "each"
    lower: Literal["last", "all"] = "last"
    passes: Literal["posteriors", "states", "outputs"] = "posteriors"
    lower_context: tuple[int, ...] = _ranged((-16, -10, -6, -4, -2, 0, 2, 4, 6, 10, 16), -200, 200)
    lower_stride: int = _ranged(2, 1, 6)
    start: Literal["random", "rbm"] = "random"
    start_scale: float = _ranged(0.5, 1e-6, 100)
    rbm_epochs: float = _ranged(1.0, 1e-3, 1000)
    rbm_rate: float = _ranged(3e-3, 0, 10)
    epochs: tuple[float, ...] = _ranged((1.0,), 1e-3, 10000)
    batch_size: int = _ranged(512, 1, 1 << 20)
    learning_rate: float = _ranged(4e-3, 0, 10)
    weight_decay: float = _ranged(0.1, 0, 10)
    input_noise: float = _ranged(0.3, 0, 10)
    lower_noise: float = _ranged(0.15, 0, 10)
    dropout: float = _ranged(0.0, 0, 0.9)
    ridge: float = _ranged(1.0, 1e-9, 1e9)
    iterations: int = _ranged(20, 0, 100000)
    optimiser: Literal["fista", "adam"] = "fista"
    precision: Literal["auto", "bfloat16", "float32", "float64"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fit == "full-batch" and self.readout != "ridge":
            raise DsnError("fit = 'full-batch' needs the closed form. Set readout = 'ridge'.")
        if self.layers > 1 and (self.blocks > 1 or self.readout == "ridge"):
            raise DsnError("a DSN block has one hidden layer. Set layers = 1, or use preset 'mlp'.")
        if self.start == "rbm" and self.hidden not in ("sigmoid", "tensor"):
            raise DsnError("an RBM start needs sigmoid units. Set hidden = 'sigmoid'.")

    def width_at(self, level: int) -> int:
        return self.width[min(level, len(self.width) - 1)]

    def epochs_at(self, level: int) -> float:
        return self.epochs[min(level, len(self.epochs) - 1)]

    @property
    def reach(self) -> int:
        """The most frames to either side that can affect a frame's output."""
        each = max(map(abs, self.lower_context)) + self.lower_stride - 1
        return max(map(abs, self.context)) + (self.blocks - 1) * each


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
    if name not in PRESETS:
        raise DsnError(f"unknown preset {name!r}. {suggest(name, PRESETS)}")
    return PRESETS[name] | {"preset": name}


def preset(name: str, **changes: Any) -> ModelSettings:
    return ModelSettings(**preset_values(name) | changes)
