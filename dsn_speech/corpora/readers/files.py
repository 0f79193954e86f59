"""What a reader is given: a folder's files, and the user's settings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import real_path
from dsn_speech.core.records import Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.pairing import files_beside, ranked_labels
from dsn_speech.corpora.recordings import bare
from dsn_speech.formats import audio
from dsn_speech.formats.ours import TIERED_SUFFIXES
from dsn_speech.formats.transcripts import is_transcript_table
from dsn_speech.formats.whereabouts import noted_recordings


@dataclass(frozen=True)
class CorpusFiles:
    """`place` is a folder, or a manifest. `others` are the files that are not recordings."""

    place: Path
    settings: CorpusSettings
    medium: Medium
    recordings: Sequence[Path]
    others: Sequence[Path]

    @classmethod
    def below(cls, place: Path, settings: CorpusSettings, medium: Medium) -> "CorpusFiles":
        recordings: list[Path] = []
        others: list[Path] = []
        if is_transcript_table(place):  # It says which of the recordings around it are meant.
            around = cls.below(place.parent, settings, medium)
            return cls(place, settings, medium, around.recordings, [place])
        for path in audio.walk(place) if place.is_dir() else ():
            (recordings if medium.is_recording(path) else others).append(path)
        return cls(place, settings, medium, recordings, others)

    @classmethod
    def around(cls, recording: Path, settings: CorpusSettings, medium: Medium) -> "CorpusFiles":
        """One recording, with the files of its folder."""
        folder = recording.parent
        return cls(recording, settings, medium, [recording], sorted(folder.glob("[!.]*")))

    @cached_property
    def root(self) -> Path:
        return self.place if self.place.is_dir() else self.place.parent

    @property
    def may_be_timed(self) -> bool:
        """False if the settings say that the recordings are clips."""
        return self.settings.layout != "clips" and not self.settings.pattern

    @property
    def may_be_transcribed(self) -> bool:
        is_wanted = self.settings.transcripts != "none" and self.settings.layout != "timit"
        return is_wanted and self.may_be_timed and self.medium.has_audio

    @cached_property
    def beside(self) -> dict[Path, list[Path]]:
        """Each recording's label files and transcripts, and those that we wrote elsewhere."""
        beside = defaultdict(list, files_beside(self.recordings, self.others))
        paired = {path for own in beside.values() for path in own}
        strays = [p for p in self.others if p.suffix.lower() in TIERED_SUFFIXES and p not in paired]
        if not strays or self.place.is_file():
            return dict(beside)
        here = {real_path(path): path for path in self.recordings}
        noted = cache(noted_recordings)
        for path in strays:
            recording = noted(path.parent).get(path.stem)
            if recording and os.path.isfile(recording) and self.medium.is_recording(recording):  # noqa: PTH113 (Path.is_file fails on a long name)
                beside[here.get(real_path(recording), recording)].append(path)
        return dict(beside)

    @cached_property
    def elsewhere(self) -> dict[Path, Path]:
        """Recordings outside the folder that it has labels for, and where each would lie in it."""
        here = set(self.recordings)
        return {
            recording: own[0].with_suffix(recording.suffix)
            for recording, own in self.beside.items()
            if recording not in here
        }

    @cached_property
    def ranked_labels(self) -> dict[Path, list[Path]]:
        """The files of timed labels of each recording that has any, with the best first."""
        if not self.may_be_timed or self.settings.layout == "kaldi":
            return {}
        return {
            recording: ranked
            for recording, own in self.beside.items()
            if (ranked := ranked_labels(recording, own, self.settings.tier))
        }

    @cached_property
    def label_files(self) -> dict[Path, Path]:
        return {recording: ranked[0] for recording, ranked in self.ranked_labels.items()}

    def refuse_stray_labels(self) -> None:
        """For a folder with no recordings, which may be one of ours that has been moved."""
        if path := next((p for p in self.others if p.suffix.lower() in TIERED_SUFFIXES), None):
            was = noted_recordings(path.parent).get(path.stem)
            raise DsnError(
                f"has no recording beside it{f', nor at {was}' if was else ''}. Copy the label "
                "files into their recordings' folders, or leave the folder where it was written.",
                path,
            )

    def name_of(self, recording: Path) -> str:
        place = self.elsewhere.get(recording, recording)
        return bare(place).relative_to(self.root).as_posix()

    def source_of(self, recording: Path) -> Source:
        return Source(recording, channel=self.settings.channel_index)

    def count_unlisted(self, listed: Iterable[Utterance], log: Log) -> None:
        """For a layout in which a table names the recordings."""
        if log.problems:
            return
        paths = {os.path.normpath(u.source.path.absolute()) for u in listed}
        for path in self.recordings:
            if os.path.normpath(path.absolute()) not in paths:
                log.count("recordings that no table lists were skipped", str(path))
