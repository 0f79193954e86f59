"""The presets: named sets of values for a recipe's [model] table."""

from collections.abc import Mapping
from typing import Any

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.model_settings import ModelSettings

# One-layer blocks that train in turn and pass up posteriors.
_IN_TURN: dict[str, Any] = {
    "passes": "posteriors",
    "layers": (1,),
    "width": (512,),
    "blocks": 6,
    "early_stop": True,
    "start_scale": 0.5,
    "epochs": (1.0,),
    "batch_size": 512,
    "update": "adamw",
    "learning_rate": 4e-3,
    "weight_decay": 0.1,
    "input_noise": 0.3,
}
_PAPER: dict[str, Any] = _IN_TURN | {
    "hidden": "sigmoid",
    "readout": "ridge",
    "blocks": 4,
    "context": tuple(range(-5, 6)),
    "passes": "outputs",
    "lower_context": (0,),
    "lower_stride": 1,
    "start_scale": 1.0,
    "weight_decay": 0.0,
    "input_noise": 0.0,
    "lower_noise": 0.0,
}
# W descends by minibatch beside a running U, which is then solved exactly.
_RUNNING_U: dict[str, Any] = {
    "start_bias": -2.0,
    "lower_scale": 3.0,
    "epochs": (2.0,),
    "batch_size": 1024,
    "update": "shampoo",
    "learning_rate": 0.012,
    "readout_rate": 0.05,
    "upper_rate": 0.8,
    "input_noise": 0.25,
    "weight_decay": 0.02,
}
_DEEP: dict[str, Any] = _IN_TURN | {
    "blocks": 1,
    "layers": (3,),
    "context": (-12, -8, -5, -2, 0, 2, 5, 8, 12),
    "start_scale": 1.0,
}
PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {},
    "paper": _PAPER | _RUNNING_U,
    "tensor": _PAPER | _RUNNING_U | {"hidden": "tensor", "width": (40,), "start_bias": 0.0},
    "kernel": _PAPER
    | {
        "hidden": "fourier",
        "fit": "full-batch",
        "width": (2048,),
        "iterations": 0,
        "learning_rate": 0.01,
        "ridge": 0.01,
        "start_scale": 0.25,
    },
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
    "tdnn": {"blocks": 1, "layers": (9,)},
}
# The same presets with the published descent, which solves U anew at every step.
_FULL_BATCH = _PAPER | {"fit": "full-batch", "round_units": False}
_FULL_BATCH_PRESETS: dict[str, dict[str, Any]] = {
    "paper": _FULL_BATCH | {"learning_rate": 0.01},
    "tensor": _FULL_BATCH
    | {"hidden": "tensor", "width": (40,), "learning_rate": 0.03, "optimiser": "adam"},
}


def with_preset(
    name: str, table: Mapping[str, Any], changes: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """A [model] `table` with `changes`, over the keys in which its preset differs from `tuned`.

    The table was written for one way of training. If the changes choose the preset's other way,
    it gives up the keys whose defaults differ between the two.
    """
    if name not in PRESETS:
        raise DsnError(f"unknown preset {name!r}. {suggest(name, PRESETS)}")
    changes = changes or {}
    before = _defaults_for(name, table, otherwise=PRESETS[name])
    after = _defaults_for(name, changes, otherwise=before)
    kept = {key: value for key, value in table.items() if before.get(key) == after.get(key)}
    return {**after, "preset": name, **kept, **changes}


def _defaults_for(name: str, table: Mapping[str, Any], otherwise: dict[str, Any]) -> dict[str, Any]:
    """Those of the way of training that `table` names, or that alone can follow one of its keys."""
    if name == "tuned":
        if "passes" in table:
            return PRESETS[name] if table["passes"] == "summary" else _IN_TURN
        if _needs_blocks_in_turn(table):
            return _IN_TURN
    elif name in _FULL_BATCH_PRESETS:
        if "fit" in table:
            return _FULL_BATCH_PRESETS[name] if table["fit"] == "full-batch" else PRESETS[name]
        if "iterations" in table or "optimiser" in table:
            return _FULL_BATCH_PRESETS[name]
    return otherwise


def _needs_blocks_in_turn(table: Mapping[str, Any]) -> bool:
    epochs = table.get("epochs")
    return (
        any(key in table for key in ("lower", "lower_context", "lower_stride"))
        or table.get("readout") == "ridge"
        or table.get("start") == "rbm"
        or (isinstance(epochs, list | tuple) and len(epochs) > 1)
    )


def preset(name: str, **changes: Any) -> ModelSettings:
    return ModelSettings().changed(**with_preset(name, changes))
