"""Filling: a TextGrid of a recording's own labels, with predictions in their gaps."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import Prediction, Segment, Source
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.pairing import pair_labels
from dsn_speech.corpora.transcripts import mostly_unknown, transcript_in
from dsn_speech.formats.audio import has_audio_suffix
from dsn_speech.formats.predictions import filled, timed, write_prediction
from dsn_speech.formats.textgrid import TextGrid, interval_tier, read_textgrid
from dsn_speech.formats.tiers import PREDICTED, Tier
from dsn_speech.workflows.classifier import Classifier


class Filler:
    """Unless `reading` names a tier, the labels are in the model's own, or else the usual one."""

    def __init__(self, recordings: Iterable[Path], classifier: Classifier, reading: CorpusSettings):
        model = classifier.trained
        self._tier = reading.tier
        self._trained_tier = model.reading.get("tier", "")
        self._medium = model.front_end.medium
        self._encoding = reading.encoding
        self._classes = {*classifier.labels, *model.label_map}
        self.label_files = _pair(recordings, self._tier or self._trained_tier)

    def fill(self, prediction: Prediction) -> tuple[str, list[str]]:
        """The TextGrid's text, and notes for the user."""
        if not (file := self._read(Path(prediction.file))):  # Nothing in it is labelled yet.
            return write_prediction(prediction, "textgrid"), []
        tiers, notes = self._labelled(file)

        def in_grid(segments: Iterable[Segment]) -> list[Segment]:
            return [
                replace(s, start=_shifted(s.start, file), end=_shifted(s.end, file))
                for s in segments
                if s.label
            ]

        labelled = in_grid(s for tier in tiers for s in tier.segments)
        grid = _widened(self._grid(file), file.offset, _shifted(prediction.duration, file))
        given = sum(t.untimed + sum(bool(s.label) for s in t.segments) for t in file.grid.tiers)
        if lost := given - sum(bool(s.label) for tier in grid.tiers for s in tier.segments):
            notes.append(
                f"{lost} labels of {file.path.name} are not copied, since they lie inside "
                "another or have no times of their own"
            )
        return filled(grid, labelled, in_grid(timed(prediction))), notes

    def would_lose_labels(self, recording: Path, earlier: Path) -> bool:
        """Whether an earlier output has labels that the recording's own file no longer does."""
        file = self._read(recording)
        rewritten = own_labels(self._grid(file)) if file else set()
        return bool(own_labels(read_textgrid(earlier)) - rewritten)

    def _read(self, recording: Path) -> LabelFile | None:
        if not (path := self.label_files.get(recording)):
            return None
        return read_label_file(path, self._medium.extent(Source(recording)), self._encoding)

    def _labelled(self, file: LabelFile) -> tuple[list[Tier], list[str]]:
        """The tiers whose gaps are to be filled. Words and sentences leave every phone to find."""
        tiers, notes = file.labels_as_trained(self._tier, self._trained_tier)
        transcripts = [] if self._tier else [tier for tier in tiers if self._is_transcript(tier)]
        if transcripts:
            notes.append(f"{file.path.name} holds a transcript, so that time was predicted too")
        return [tier for tier in tiers if tier not in transcripts], notes

    def _is_transcript(self, tier: Tier) -> bool:
        if tier.kind in ("word", "words"):
            return mostly_unknown(tier.segments, self._classes)
        return bool(transcript_in(tier.segments, self._classes))

    def _grid(self, file: LabelFile) -> TextGrid:
        """A TextGrid as it is, or another format's labels in the gapless tiers that Praat needs."""
        if file.path.suffix.lower() == ".textgrid":
            return file.grid
        name = self._tier or self._trained_tier or "phones"
        tiers = []
        for tier in file.grid.tiers:
            labels = sorted((s for s in tier.segments if s.label), key=lambda s: s.start)
            if labels and labels[-1].start >= file.grid.end:
                raise DsnError(
                    "has labels past the end of its audio. Check that they belong to it.",
                    file.path,
                    labels[-1].line,
                )
            tiers.append(interval_tier(tier.name or name, labels, 0.0, file.grid.end))
            if points := tuple(s for s in labels if s.start == s.end):
                tiers.append(
                    Tier(f"{tiers[-1].name}-points", 0.0, file.grid.end, points, points=True)
                )
        return replace(file.grid, tiers=tuple(tiers))


def own_labels(grid: TextGrid) -> set[tuple[str, Segment]]:
    """Each label that is not a prediction, with its tier's name."""
    tiers = [tier for tier in grid.tiers if not tier.is_predicted]
    return {(tier.name, s) for tier in tiers for s in tier.segments if s.label}


def _widened(grid: TextGrid, start: float, end: float) -> TextGrid:
    """A grid that covers only a part of its recording, with empty intervals over the rest."""
    start = start if start < grid.start - LABEL_OVERRUN_SECONDS else grid.start
    end = end if end > grid.end + LABEL_OVERRUN_SECONDS else grid.end
    if (start, end) == (grid.start, grid.end):
        return grid
    tiers = [
        replace(tier, start=start, end=end)
        if tier.points
        else interval_tier(tier.name, tier.segments, start, end)
        for tier in grid.tiers
    ]
    return TextGrid(start, end, tuple(tiers))


def _shifted(time: float, file: LabelFile) -> float:
    return round(time + file.offset, 9) if file.offset else time


def _pair(recordings: Iterable[Path], tier: str) -> dict[Path, Path]:
    """Each folder is listed once, however many recordings it holds."""
    by_folder = defaultdict(list)
    for recording in recordings:
        by_folder[recording.parent].append(recording)
    pairs: dict[Path, Path] = {}
    for folder, own in by_folder.items():
        places = [folder, folder.parent / "lab"] if folder.name == "wav" else [folder]
        files = sorted(path for place in places if place.is_dir() for path in place.iterdir())
        neighbours = list(dict.fromkeys([*own, *filter(has_audio_suffix, files)]))
        labelled = pair_labels(neighbours, files, tier)
        # A TextGrid of earlier predictions alone is copied too, since it may have been corrected.
        unlabelled = [path for path in neighbours if path not in labelled]
        taken = set(labelled.values())
        pairs |= labelled | pair_labels(unlabelled, set(files) - taken, PREDICTED)
    return pairs
