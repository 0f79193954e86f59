"""Which recordings `classify` reads, and the files that it writes for each."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import (
    real_path,
    require_folder,
    require_new,
    sweep,
    with_ending,
    write_bytes,
    write_npz,
)
from dsn_speech.core.records import Prediction, Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.folders import shared_depth
from dsn_speech.formats import audio
from dsn_speech.formats.ledger import Ledger, never_replaced
from dsn_speech.formats.predictions import SUFFIXES, timed, write_prediction
from dsn_speech.formats.text import name_key
from dsn_speech.formats.textgrid import read_textgrid
from dsn_speech.frontends.feature_set import compute
from dsn_speech.frontends.mel import FrontEnd
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.labelling.filling import Filler, own_labels

_PLOT_SECONDS = 20.0


@dataclass(frozen=True)
class Inputs:
    """Each recording once, with a distinct name for its outputs, and what else was found."""

    names: dict[Path, Path]
    faults: list[DsnError]
    others: dict[Path, list[Path]]

    def notes(self, read: Collection[Path]) -> list[str]:
        """For each folder, a count of its other files, less those that are `read` as labels."""
        notes = []
        for folder, others in self.others.items():
            kinds = Counter(path.suffix or "no extension" for path in others if path not in read)
            if kinds:
                notes.append(
                    f"{folder}: {kinds.total()} other files are not recordings, and were passed "
                    f"over ({', '.join(f'{n} {suffix}' for suffix, n in kinds.most_common(5))})"
                )
        return notes


def find_recordings(places: Sequence[Path], classifier: Classifier) -> Inputs:
    inputs, seen = Inputs({}, [], {}), set()
    for place in places:
        found = {place: Path(place.stem)}
        if os.path.isdir(place):  # noqa: PTH112 (Path.is_dir fails on a long name)
            found = _recordings_in(place, classifier, inputs)
        for path, name in found.items():
            if path.absolute() not in seen:
                inputs.names[path] = name
            seen.add(path.absolute())
    _tell_apart(inputs.names)
    return inputs


def _recordings_in(folder: Path, classifier: Classifier, inputs: Inputs) -> dict[Path, Path]:
    names, others = {}, []
    for path in audio.walk(folder):
        if classifier.reads(path):
            names[path] = path.relative_to(folder).with_suffix("")
        else:
            others.append(path)
    inputs.others[folder] = others
    if not names:
        inputs.faults.append(DsnError("holds no recordings. Check the folder.", folder))
    return names


def _tell_apart(names: dict[Path, Path]) -> None:
    """Clashing names keep their folders, then their extensions, and at last get a number."""

    def clashing() -> list[Path]:
        uses = Counter(name_key(str(name)) for name in names.values())
        return [path for path, name in names.items() if uses[name_key(str(name))] > 1]

    folders = {path: real_path(path.parent).parts[1:] for path in clashing()}
    shared = shared_depth(list(folders.values()))
    for path, own in folders.items():
        names[path] = Path(*own[shared:], path.stem)
    for path in clashing():
        names[path] = names[path].with_name(path.name)
    for number, path in enumerate(clashing(), start=1):
        names[path] = names[path].with_name(f"{path.name}-{number}")


@dataclass(frozen=True)
class Outputs:
    """Labels go to `folder`, or are left for the caller to print if it is None."""

    classifier: Classifier
    names: dict[Path, Path]
    kind: str
    folder: Path | None
    top: int = 1
    filler: Filler | None = None
    plot: Path | None = None
    posteriors: Path | None = None
    channel: int | None = None
    overwrite: bool = False
    ledger: Ledger = field(default_factory=Ledger)

    def name(self, prediction: Prediction) -> str:
        return self.names[Path(prediction.file)].as_posix()

    def _paths(self, recording: Path) -> dict[str, Path]:
        name = self.names[recording]
        paths = {
            "labels": self.folder and with_ending(self.folder / name, SUFFIXES[self.kind]),
            "posteriors": self.posteriors and with_ending(self.posteriors / name, ".npz"),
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

    def require_free(self) -> None:
        """Check every output before any work, so that a refusal leaves nothing half done."""
        if not self.folder and (
            self.filler or (self.kind in ("textgrid", "audacity") and len(self.names) > 1)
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
        if self.folder and not self._is_file_name():
            require_folder(self.folder)
        for place in filter(None, (self.folder, self.posteriors, self.plot)):
            real_path(place)
        folders = set()
        for recording in self.names:
            for kind, path in self._paths(recording).items():
                folders.add(path.parent)
                if kind == "labels":
                    self._require_not_annotation(path, recording)
                require_new(path, overwrite=self.overwrite)
        for folder in folders:
            sweep(folder)

    def _require_not_annotation(self, path: Path, recording: Path) -> None:
        """--overwrite is for stale predictions. It never replaces a user's own labels."""
        if self.filler and real_path(path.parent) == real_path(recording.parent):
            raise DsnError(
                "is where your own labels are, and --fill writes copies. Give another --out.",
                self.folder,
            )
        self.ledger.require_replaceable(path, overwrite=self.overwrite)
        if self.kind == "textgrid" and path.is_file() and path.stat().st_size:
            if self.filler:
                loses_labels = self.filler.would_lose_labels(recording, path)
            else:
                loses_labels = bool(own_labels(read_textgrid(path)))
            if loses_labels:
                raise never_replaced(path)

    def write(self, prediction: Prediction) -> tuple[list[Path], list[str]]:
        """The files that were written, and notes for the user."""
        recording = Path(prediction.file)
        paths, notes = self._paths(recording), list(prediction.notes)
        if self.filler:
            text, filling_notes = self.filler.fill(prediction)
            self.ledger.write(paths["labels"], text, overwrite=self.overwrite)
            notes += filling_notes
        elif "labels" in paths:
            text = write_prediction(prediction, self.kind, top=self.top, name=self.name(prediction))
            self.ledger.write(paths["labels"], text, overwrite=self.overwrite)
        if self.posteriors or self.plot:
            posteriors = self.classifier.posteriors(recording, channel=self.channel)
            if self.posteriors:
                write_npz(
                    paths["posteriors"],
                    {
                        "posteriors": posteriors,
                        "labels": self.classifier.labels,
                        "hop": self.classifier.hop,
                    },
                    overwrite=self.overwrite,
                )
            if self.plot:
                picture = self._picture(prediction, posteriors)
                write_bytes(self.plot, picture, overwrite=self.overwrite)
        return list(paths.values()), notes

    def _picture(self, prediction: Prediction, posteriors: np.ndarray) -> bytes:
        from dsn_speech.workflows.report.plots import spectrogram

        hop, source = (
            self.classifier.hop,
            Source(
                Path(prediction.file), end=_PLOT_SECONDS, channel=self.channel and self.channel - 1
            ),
        )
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
