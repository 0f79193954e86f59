"""Which recordings `classify` reads, and the files that it writes for each."""

import glob
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dsn_speech import audio
from dsn_speech.classifier import Classifier
from dsn_speech.corpora.corpus import shared_depth
from dsn_speech.errors import DsnError
from dsn_speech.feature_cache import compute
from dsn_speech.features import FrontEnd
from dsn_speech.files import require_new, write_bytes, write_npz, write_text
from dsn_speech.formats.predictions import SUFFIXES, filled, timed, write_prediction
from dsn_speech.formats.text import read_text
from dsn_speech.formats.textgrid import (
    PREDICTED,
    TextGrid,
    read_textgrid,
    tier_segments,
    write_textgrid,
)
from dsn_speech.records import Prediction, Segment, Source
from dsn_speech.settings import FeatureSettings

_PLOT_SECONDS = 20.0


def find_recordings(
    places: Sequence[Path], classifier: Classifier
) -> tuple[dict[Path, Path], list[DsnError]]:
    """Each recording once, with a distinct name for its outputs; and errors for empty folders."""
    names, faults, seen = {}, [], set()
    for place in places:
        found = {place: Path(place.stem)}
        if place.is_dir():
            files = filter(classifier.reads, audio.walk(place))
            found = {path: path.relative_to(place).with_suffix("") for path in files}
            if not found:
                faults.append(DsnError("holds no recordings. Check the folder.", place))
        for path, name in found.items():
            if path.absolute() not in seen:
                names[path] = name
            seen.add(path.absolute())
    # Clashing names keep their folders and, if that is not enough, their extensions.
    for keep_suffix in (False, True):
        uses = Counter(str(name).casefold() for name in names.values())
        clashing = [path for path, name in names.items() if uses[str(name).casefold()] > 1]
        parts = [path.resolve().parent.parts[1:] for path in clashing]
        shared = shared_depth(parts)
        for path, folders in zip(clashing, parts, strict=True):
            names[path] = (
                names[path].with_name(path.name)
                if keep_suffix
                else Path(*folders[shared:], path.stem)
            )
    return names, faults


def _textgrid_beside(recording: Path) -> Path | None:
    beside = sorted(recording.parent.glob(f"{glob.escape(recording.stem)}.*"))
    return next((p for p in beside if p.name.lower() == f"{recording.stem}.textgrid".lower()), None)


def _own_labels(grid: TextGrid) -> set[tuple[str, Segment | None]]:
    """Each tier that is not a prediction, and each of its labels."""
    return {
        (tier.name, segment)
        for tier in grid.tiers
        if not tier.name.startswith(PREDICTED)
        for segment in (None, *(s for s in tier.segments if s.label))
    }


@dataclass(frozen=True)
class Outputs:
    """Labels go to `folder`, or are left for the caller to print if it is None."""

    classifier: Classifier
    names: dict[Path, Path]
    kind: str
    folder: Path | None
    top: int = 1
    fill: bool = False
    tier: str = ""
    plot: Path | None = None
    posteriors: Path | None = None

    def name(self, prediction: Prediction) -> str:
        return self.names[Path(prediction.file)].as_posix()

    def _paths(self, recording: Path) -> dict[str, Path]:
        name = self.names[recording]
        paths = {
            "labels": self.folder and self.folder / f"{name}{SUFFIXES[self.kind]}",
            "posteriors": self.posteriors and self.posteriors / f"{name}.npz",
            "plot": self.plot,
        }
        if self._is_file_name():
            paths["labels"] = self.folder
        return {kind: path for kind, path in paths.items() if path}

    def _is_file_name(self) -> bool:
        """Whether --out is spelled like result.csv, and so is not meant as a folder."""
        if not self.folder or self.folder.is_dir():
            return False
        return self.folder.suffix.lower() in map(str.lower, SUFFIXES.values())

    def require_free(self, *, overwrite: bool) -> None:
        """Check every output before any work, so that a refusal leaves nothing half done."""
        if not self.folder and (
            self.fill or (self.kind in ("textgrid", "audacity") and len(self.names) > 1)
        ):
            raise DsnError(
                "this writes a file for each recording. Give a folder for them with --out DIR."
            )
        suffix = SUFFIXES[self.kind]
        if self.folder and self._is_file_name() and self.folder.suffix.lower() != suffix.lower():
            raise DsnError(
                f"does not end in {suffix}, as the format {self.kind} does. "
                "Give the --format that you mean, or a folder.",
                self.folder,
            )
        if self._is_file_name() and len(self.names) > 1:
            raise DsnError(
                "names one file, but each recording gets its own. Give a folder, "
                "or leave out --out and redirect the output.",
                self.folder,
            )
        if self.plot and (len(self.names) > 1 or self.plot.suffix.lower() != ".png"):
            raise DsnError(
                "--plot draws one recording as a PNG. Give one recording, "
                "and a name that ends in .png."
            )
        for recording in self.names:
            paths = self._paths(recording)
            if self.fill and paths["labels"].parent.resolve() == recording.parent.resolve():
                raise DsnError(
                    "is where your own TextGrids are, and --fill writes copies. "
                    "Give another --out.",
                    self.folder,
                )
            if "labels" in paths:
                self._require_not_annotation(paths["labels"], recording)
            for path in paths.values():
                require_new(path, overwrite=overwrite)

    def _require_not_annotation(self, path: Path, recording: Path) -> None:
        """--overwrite is for stale predictions. It never replaces a user's own labels."""
        if not path.exists():
            return
        if self.kind == "textgrid":
            grid = read_textgrid(path)
            source = _textgrid_beside(recording) if self.fill else None
            rewritten = _own_labels(read_textgrid(source)) if source else set()
            # Praat spaces a file in its own way, which gives away any that it has saved.
            if read_text(path) != write_textgrid(grid) or _own_labels(grid) - rewritten:
                raise DsnError(
                    "may hold your own tiers or corrections, so it is never replaced. "
                    "Give another --out, or delete it.",
                    path,
                )
        elif self.kind == "audacity" and path.parent.resolve() == recording.parent.resolve():
            raise DsnError(
                "lies beside its recording and may be your own labels, so it is never replaced. "
                "Give another --out.",
                path,
            )

    def write(self, prediction: Prediction) -> list[Path]:
        recording = Path(prediction.file)
        paths = self._paths(recording)
        if "labels" in paths:
            text = (
                self._filled(prediction)
                if self.fill
                else write_prediction(
                    prediction, self.kind, top=self.top, name=self.name(prediction)
                )
            )
            write_text(paths["labels"], text)
        if self.posteriors or self.plot:
            posteriors = self.classifier.posteriors(recording)
            if self.posteriors:
                write_npz(
                    paths["posteriors"],
                    {
                        "posteriors": posteriors,
                        "labels": self.classifier.labels,
                        "hop": self.classifier.hop,
                    },
                )
            if self.plot:
                write_bytes(self.plot, self._picture(prediction, posteriors))
        return list(paths.values())

    def _filled(self, prediction: Prediction) -> str:
        recording = Path(prediction.file)
        if not (source := _textgrid_beside(recording)):  # Nothing in it is labelled yet.
            return write_prediction(prediction, "textgrid")
        grid, trained = read_textgrid(source), self.classifier.model.reading.get("tier", "")
        tier = self.tier or trained * any(own.name == trained for own in grid.tiers)
        return filled(grid, [s for s in tier_segments(grid, tier, source) if s.label], prediction)

    def _picture(self, prediction: Prediction, posteriors: np.ndarray) -> bytes:
        from dsn_speech.report.plots import spectrogram

        hop, source = self.classifier.hop, Source(Path(prediction.file), end=_PLOT_SECONDS)
        settings = FeatureSettings(
            kind="fbank",
            hop_ms=1000 * hop,
            window_ms=max(25, 1000 * hop),
            mels=64,
            deltas=0,
            normalise="none",
        )
        front_end = FrontEnd.design(settings)
        log_mel = compute(source, front_end).numpy()
        centres = front_end.mel.argmax(dim=0).numpy() * settings.sample_rate / settings.fft_size
        return spectrogram(
            log_mel,
            centres,
            posteriors[: len(log_mel)],
            self.classifier.labels,
            timed(prediction),
            hop,
        )
