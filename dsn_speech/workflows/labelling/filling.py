"""Filling: a copy of a recording's own labels, with predictions in their gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.records import Prediction, Segment
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.label_files import LabelFile
from dsn_speech.corpora.sentences import holds_phones, mostly_unknown, spoken, transcript_in
from dsn_speech.corpora.spans import Spans
from dsn_speech.formats.alignments import with_marked_times
from dsn_speech.formats.elan import read_document
from dsn_speech.formats.elan_writing import new_document, write_eaf
from dsn_speech.formats.guesses import Guesses, guess_tiers, guesses_in, in_gaps, without_guesses
from dsn_speech.formats.predictions import timed
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid
from dsn_speech.formats.tiers import TRANSCRIPT, Tier, UnclearTierError
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.labelling.inputs import Inputs
from dsn_speech.workflows.labelling.own_labels import OwnLabels


class Filled(NamedTuple):
    """A label file's `text`, and its new `guesses` in its own times."""

    text: str
    guesses: list[Segment]
    notes: list[str]


class Filler:
    """Unless `reading` names a tier, the labels are in the model's own, or else the usual one."""

    def __init__(self, inputs: Inputs, classifier: Classifier, reading: CorpusSettings):
        model = classifier.trained
        self._reading = reading
        self._trained_tier = model.reading.get("tier", "")
        self._classes = {*classifier.labels, *model.label_map}
        tier = reading.tier or self._trained_tier
        self.own = OwnLabels(inputs, tier, reading, model.front_end.medium)

    def fill(self, prediction: Prediction, path: Path) -> Filled:
        """For a TextGrid or an ELAN file at `path`. Earlier corrections stay among the guesses."""
        recording = Path(prediction.file)
        files = self.own.read(recording)
        file = files[0]
        is_elan = path.suffix.lower() == ".eaf"
        shift = 0.0 if is_elan else file.offset

        def moved(segments: Iterable[Segment]) -> list[Segment]:
            return [_shifted(s, shift) for s in segments if s.label]

        tiers, notes = self._labelled(file)
        labelled = [s for tier in tiers for s in tier.segments if s.label]
        kept = _kept_work(files, labelled)
        grid = _widened(self._grid(file, shift), shift, round(prediction.duration + shift, 9))
        taken = moved([*labelled, *kept.accepted, *kept.marks])
        guesses = in_gaps(moved(timed(prediction)), taken, grid.start, grid.end)
        added = guess_tiers(grid, guesses, moved(kept.accepted), moved(kept.marks))
        if is_elan and self.own.is_elan(recording):
            document = read_document(file.path, self._reading.encoding)
            text = write_eaf(document, added, recording, path.parent, file.guesses.tier_names)
            return Filled(text, guesses, notes)
        copied = [tier for tier in grid.tiers if not (is_elan and tier.points)]
        if lost := _count(file.own_tiers) - _count(copied):
            notes.append(
                f"{lost} labels of {file.path.name} are not copied, since they lie inside "
                "another or have no times of their own"
            )
        if is_elan:
            text = write_eaf(new_document(), [*copied, *added], recording, path.parent)
        else:
            text = write_textgrid(replace(grid, tiers=(*copied, *added)))
        return Filled(text, guesses, notes)

    def work_in(self, recording: Path, path: Path) -> set[tuple[str, int, int]]:
        """What `users_work` would find in a new file for it at `path`."""
        files = self.own.read(recording)
        shift = 0.0 if path.suffix.lower() == ".eaf" else files[0].offset
        accepted = (_shifted(s, shift) for file in files for s in file.guesses.accepted)
        tiers = (*self._grid(files[0], shift).tiers, *files[0].own_tiers)
        return users_work([*tiers, Tier("", 0, 0, tuple(accepted))])

    def _labelled(self, file: LabelFile) -> tuple[list[Tier], list[str]]:
        """The tiers whose gaps are to be filled. Words and sentences leave every phone to find."""
        has_only_text = all(tier.kind == TRANSCRIPT for tier in file.own_tiers)
        if has_only_text and self._reading.tier != TRANSCRIPT:
            return [], []
        try:
            tiers, notes = file.labels_as_trained(self._reading.tier, self._trained_tier)
        except UnclearTierError:
            tiers, notes = [tier for tier in file.own_tiers if spoken(tier.segments)], []
            if any(map(holds_phones, tiers)) or not any(map(self._is_transcript, tiers)):
                raise
            transcripts = tiers
        else:
            transcripts = [] if self._reading.tier else list(filter(self._is_transcript, tiers))
        if transcripts:
            notes.append(f"{file.path.name} holds a transcript, so that time was predicted too")
        return [tier for tier in tiers if tier not in transcripts], notes

    def _is_transcript(self, tier: Tier) -> bool:
        if tier.is_words:
            return mostly_unknown(tier.segments, self._classes)
        return bool(transcript_in(tier.segments, self._classes))

    def _grid(self, file: LabelFile, shift: float) -> TextGrid:
        """A TextGrid as it is, or another format's labels in the gapless tiers that Praat needs."""
        if file.path.suffix.lower() == ".textgrid":
            if shift == file.offset:
                return replace(file.grid, tiers=file.own_tiers)
            return TextGrid(
                0.0, file.grid.end - file.offset, tuple(map(file.tidied, file.own_tiers))
            )
        name = self._reading.tier or self._trained_tier or "phones"
        tiers = []
        for tier in file.own_tiers:
            labels = sorted((s for s in tier.segments if s.label), key=lambda s: s.start)
            if labels and labels[-1].start >= file.grid.end:
                raise DsnError(
                    "has labels past the end of its audio. Check that they belong to it.",
                    file.path,
                    labels[-1].line,
                )
            if tier.by_aligner:
                labels = with_marked_times(labels, file.grid.end)
            gapless = interval_tier(tier.name or name, labels, 0.0, file.grid.end)
            tiers.append(replace(gapless, by_aligner=tier.by_aligner))
            if points := tuple(s for s in labels if s.start == s.end):
                tiers.append(
                    Tier(f"{tiers[-1].name}-points", 0.0, file.grid.end, points, points=True)
                )
        return replace(file.grid, tiers=tuple(tiers))


def users_work(tiers: Sequence[Tier]) -> set[tuple[str, int, int]]:
    """Each label that no model gave, with its start and end in milliseconds."""
    others = without_guesses(tiers)
    own = [s for t in others if not t.is_predicted and not t.by_aligner for s in t.segments]
    return {
        (s.label.strip(), round(1000 * s.start), round(1000 * s.end))
        for s in (*own, *guesses_in(tiers).accepted)
        if s.label.strip()
    }


def _kept_work(files: Sequence[LabelFile], labelled: Sequence[Segment]) -> Guesses:
    """What the user changed or checked in earlier copies, and has not labelled since."""
    accepted: list[Segment] = []
    marks: list[Segment] = []
    for file in files:
        taken = Spans.of((*labelled, *accepted))
        accepted += taken.outside(file.guesses.accepted)
        marks += file.guesses.marks
    return Guesses(changed=accepted, marks=sorted(marks, key=lambda s: s.start))


def _count(tiers: Iterable[Tier]) -> int:
    return sum(tier.untimed + sum(bool(s.label) for s in tier.segments) for tier in tiers)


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


def _shifted(segment: Segment, shift: float) -> Segment:
    """With no `shift`, the user's times are not even rounded."""
    return segment.shifted(shift) if shift else segment
