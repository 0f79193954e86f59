"""What `evaluate`, `run` and `train` return. Attributes have their names in results.json."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from dsn_speech.core.terminal import Cells
from dsn_speech.tasks.scoring import BOUNDARY_TOLERANCES_MS
from dsn_speech.tasks.summary import METRICS, Summary
from dsn_speech.training.growth import BlockReport
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.display import Displayed

_MODEL_NAMES = {
    "tuned": "DSN (tuned)",
    "paper": "DSN (paper)",
    "tensor": "Tensor DSN",
    "kernel": "Kernel DSN",
    "dbn": "DBN",
    "mlp": "MLP",
    "tdnn": "TDNN",
}


def model_name(preset: str, base: str = "") -> str:
    """A model that is stacked on another says so. A file's name is left to the notes."""
    name = _MODEL_NAMES.get(preset, preset)
    return f"{name} on {base if base == 'english' else 'a base model'}" if base else name


def by_block(on_test: Sequence[float | None], on_dev: Sequence[float | None]) -> str:
    test, dev = (", ".join(f"{rate:.1f}" for rate in rates) for rates in (on_test, on_dev))
    return f"{test} (dev {dev})"


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Displayed, Summary):
    """A model's scores on one set."""

    preset: str
    front_end: str
    notes: list[str]

    @property
    def name(self) -> str:
        """The model's, as tables give it."""
        return model_name(self.preset)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each metric, with the ends of its 95% interval. For pandas.DataFrame."""
        rows = []
        for metric, error in self.metrics.items():
            low, high = self.intervals[metric]
            row = {"metric": metric, "set": self.set, "error": error, "low": low, "high": high}
            rows.append(row | {"total": self.totals[metric]})
        return rows

    def as_dict(self) -> dict[str, Any]:
        """As JSON values, without what does not apply."""
        return _without_none(asdict(self))

    def table(self) -> Cells:
        return [[self.name, f"{self.set} %", "95% interval"]] + [
            [
                METRICS[row["metric"]],
                f"{row['error']:.2f}",
                f"{row['low']:.1f} to {row['high']:.1f}",
            ]
            for row in self.rows
        ]

    def lines_below(self) -> list[str]:
        lines = [f"{self.rules}; {self.utterances} utterances", *self._about_the_model()]
        if self.accuracy is not None:
            lines.append(f"accuracy: {self.accuracy:.2f}%")
        if self.search:
            lines.append(str(self.search))
        if self.boundaries:
            shares = ", ".join(
                f"{limit} ms: {self.boundaries[f'within_{limit}_ms']:.1f}%"
                for limit in BOUNDARY_TOLERANCES_MS
            )
            offset = self.boundaries["mean_offset_ms"]
            lines.append(f"aligned boundaries within {shares}; mean offset {offset:+.1f} ms")
        if self.unseen_labels:
            counts = ", ".join(f"{label} ({count})" for label, count in self.unseen_labels.items())
            lines.append(f"not among the model's labels, so counted as errors: {counts}")
        return lines + [f"note: {note}" for note in self.notes]

    def _about_the_model(self) -> list[str]:
        return [f"front end: {self.front_end}"]


@dataclass(frozen=True, kw_only=True, repr=False)
class RunRecord(Evaluation):
    """All of results.json. The metrics are the test set's, and `dev` has the dev set's."""

    recipe: str
    base: str
    seed: int
    descent: str
    train_seconds: float
    parameters: int
    device: str
    precision: str
    processes: int
    blocks: list[BlockReport]
    blocks_kept: int
    dev: Summary
    versions: dict[str, str]

    @property
    def name(self) -> str:
        return model_name(self.preset, self.base)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [row | {"dev": self.dev.metrics[row["metric"]]} for row in super().rows]

    def as_dict(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(RunRecord)}
        values["blocks"] = [_without_none(asdict(block)) for block in self.blocks]
        values["search"] = self.search and asdict(self.search)
        values["dev"] = _without_none(asdict(self.dev))
        return _without_none(values)

    def table(self) -> Cells:
        on_dev = ["dev %", *(f"{error:.2f}" for error in self.dev.metrics.values())]
        return [[*row, cell] for row, cell in zip(super().table(), on_dev, strict=True)]

    def _about_the_model(self) -> list[str]:
        lines = [f"front end: {self.front_end}; descent: {self.descent}"]
        on_test = [block.phone_error_rate for block in self.blocks]
        on_dev = [block.dev_phone_error_rate for block in self.blocks]
        if len(self.blocks) > 1 and self.phone_error_rate is not None:
            lines.append(f"phone errors after each block: {by_block(on_test, on_dev)}")
        return lines


@dataclass(frozen=True, kw_only=True, repr=False)
class RunResult(RunRecord):
    """A finished run: its scores, the `folder` that it wrote, and its `model`, ready to use."""

    folder: Path
    model: Classifier
