"""The timed labels of recordings, from the label file of each and any corrections."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import SPOKEN_NOISE, Utterance
from dsn_speech.corpora.corrections import Corrections
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.labels import checked
from dsn_speech.corpora.pairing import files_to_open
from dsn_speech.corpora.readers.files import CorpusFiles
from dsn_speech.corpora.sentences import holds_phones, mostly_unknown, spoken, transcript_in
from dsn_speech.corpora.spans import Spans
from dsn_speech.corpora.turns import speakers_turns
from dsn_speech.formats.tiers import TRANSCRIPT, MissingTierError, Tier, UnclearTierError

_MODEL_LABELLED = "label files hold dsn-speech's own alignments, and so are model-labelled"


class TimedLabels:
    """Opens the label files of some recordings. Those that cannot be opened are `faulty`.

    Once read, those that have labels of their own, and not just corrections, are `timed`.
    """

    def __init__(self, recordings: Iterable[Path], files: CorpusFiles, tier_name: str, log: Log):
        self._files = files
        self._tier_name = tier_name
        self._log = log
        self._opened: dict[Path, list[LabelFile]] = {}
        self._tiers_read: dict[Path, list[Tier]] = {}
        self._kinds_passed_over: set[str] = set()
        self.faulty: set[Path] = set()
        self.timed: set[Path] = set()
        self.files_read: set[Path] = set()
        self.model_labelled: set[Path] = set()
        self.corrections = Corrections()
        for recording in recordings:
            if recording in files.label_files:
                with log.checking():
                    self._opened[recording] = self._open(recording)
                if recording not in self._opened:
                    self.faulty.add(recording)
        tiers = (tier for own in self._opened.values() for tier in own[0].grid.tiers)
        phrases = Counter(
            s.label.strip() for tier in tiers for s in tier.segments if " " in s.label
        )
        self._classes = {label for label, count in phrases.items() if count > 2}

    def _open(self, recording: Path) -> list[LabelFile]:
        files = self._files
        paths = files_to_open(files.ranked_labels[recording])
        self.files_read.update(paths)
        extent = files.medium.extent(files.source_of(recording))
        return [read_label_file(path, extent, files.settings.encoding) for path in paths]

    def utterances_of(self, recording: Path, speaker: str, split: str) -> list[Utterance]:
        """Where a file has a tier for each speaker, the tiers name them."""
        if recording not in self._opened:
            return []
        opened = self._opened.pop(recording)
        file = opened[0]
        tiers = self._timed_tiers(file)
        self._count_remarks(opened, tiers)
        if tiers and tiers[0].name:
            self._tiers_read[file.path] = tiers
            self._kinds_passed_over |= {tier.kind for tier in file.grid.tiers} - {tiers[0].kind}
        if any(tier.by_aligner or tier.is_predicted for tier in tiers):
            self.model_labelled.add(recording)
        if any(s.label for tier in tiers for s in tier.segments):
            self.timed.add(recording)
        tiers = self.corrections.added_to(tiers, opened, recording, self._log)
        source = self._files.source_of(recording)
        duration = self._files.medium.extent(source).duration
        whole = Utterance(self._files.name_of(recording), source, 0.0, duration, (), speaker, split)
        labels = {}
        for tier in tiers:
            # Our aligner gives an unknown word no phones, so its time is unlabelled.
            own = (s for s in tier.segments if not (tier.by_aligner and s.label == SPOKEN_NOISE))
            labels[tier.speaker] = checked(own, duration, file.path, self._log)
        if len(labels) > 1:
            return speakers_turns(whole, labels, self._log)
        named, segments = next(iter(labels.items()), ("", ()))
        return [replace(whole, segments=segments, speaker=speaker or named)]

    def _timed_tiers(self, file: LabelFile) -> list[Tier]:
        """None if the file holds a transcript. Learned as classes, sentences would be useless."""
        try:
            tiers = file.labels(self._tier_name)
        except MissingTierError:
            lists_speakers = "," in self._tier_name
            if not lists_speakers and {tier.kind for tier in file.own_tiers} != {TRANSCRIPT}:
                raise
            return []
        except UnclearTierError:
            written = [tier for tier in file.own_tiers if not tier.points and spoken(tier.segments)]
            if any(map(holds_phones, written)) or not self._is_transcript(written, file):
                raise
            return []
        return [] if self._is_transcript(tiers, file) else tiers

    def _is_transcript(self, tiers: Sequence[Tier], file: LabelFile) -> bool:
        if file.path.suffix.lower() in (".phn", ".lab") or not tiers:
            return False
        if self._files.settings.expects_transcripts:
            return not any(map(holds_phones, tiers))
        if file.guesses.tier_names and not self._tier_name and _was_filled_over(tiers[0], file):
            return True
        return bool(transcript_in([s for tier in tiers for s in tier.segments], self._classes))

    def _count_remarks(self, opened: Sequence[LabelFile], chosen: Sequence[Tier]) -> None:
        file, *copies = opened
        causes = []
        if file.offset:
            causes.append(
                "TextGrids start after 0 but are as long as their audio, and were shifted to 0"
            )
        if any(tier.is_predicted for tier in chosen):
            causes.append("files' predicted tiers were read as asked, and are model-labelled")
        if any(tier.by_aligner for tier in chosen):
            causes.append(_MODEL_LABELLED)
        if any(copy.has_labels_beyond(file) for copy in copies):
            causes.append(
                "label files differ from the copy of their labels that `fill` made, and are read "
                "in its place. To use the copy, move the original away"
            )
        untimed = sum(tier.untimed for tier in chosen)
        causes += ["annotations without times of their own were left out"] * untimed
        for cause in causes:
            self._log.count(cause, str(file.path))

    def conclude(self) -> None:
        """After all the recordings have been read."""
        self.corrections.note(self._log)
        if not self._tier_name:
            _require_one_kind(self._tiers_read, self._kinds_passed_over, self._log)


def _was_filled_over(tier: Tier, file: LabelFile) -> bool:
    """Whether `fill` took the tier for text, and so guessed phones under it."""
    guessed = Spans.of((*file.guesses.untouched, *file.guesses.accepted))
    said = spoken(tier.segments)
    is_covered = sum(guessed.overlaps(s.start, s.end) for s in said) > len(said) / 2
    return tier.kind == TRANSCRIPT or (tier.is_words and is_covered)


def _require_one_kind(
    tiers_read: Mapping[Path, list[Tier]], kinds_passed_over: Collection[str], log: Log
) -> None:
    """A file's only tier is read whatever its name, so it may hold words among others' phones."""
    phone_tiers = [tier for tiers in tiers_read.values() if tiers[0].is_phones for tier in tiers]
    phones = {s.label for tier in phone_tiers for s in spoken(tier.segments)}
    for path, tiers in tiers_read.items():
        segments = (s for tier in tiers for s in tier.segments)
        is_passed_over = tiers[0].kind in kinds_passed_over and not tiers[0].by_aligner
        if is_passed_over or (phones and mostly_unknown(segments, phones)):
            cause = f"has only a {tiers[0].kind!r} tier, though the other files' labels are in"
            log.problem(DsnError(f"{cause} another. Add that, or choose one with `tier`.", path))
    kinds = Counter(tiers[0].kind for tiers in tiers_read.values())
    if len(kinds) > 1:
        names = ", ".join(f"{kind!r} in {count}" for kind, count in kinds.most_common(5))
        log.note(f"The files' labels are in tiers of {len(kinds)} names: {names}.")
