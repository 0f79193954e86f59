"""What a reader is given: a folder's files, and the user's settings."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dsn_speech.core.records import Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.pairing import pair_labels
from dsn_speech.corpora.recordings import bare
from dsn_speech.formats import audio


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
        for path in audio.walk(place) if place.is_dir() else ():
            (recordings if medium.is_recording(path) else others).append(path)
        return cls(place, settings, medium, recordings, others)

    @cached_property
    def root(self) -> Path:
        return self.place if self.place.is_dir() else self.place.parent

    @property
    def may_be_timed(self) -> bool:
        """False if the settings say that the recordings are clips."""
        return self.settings.layout != "clips" and not self.settings.pattern

    @cached_property
    def label_files(self) -> dict[Path, Path]:
        """The timed label file of each recording that has one."""
        if not self.may_be_timed or self.settings.layout == "kaldi":
            return {}
        return pair_labels(self.recordings, self.others, self.settings.tier)

    def name_of(self, recording: Path) -> str:
        return bare(recording).relative_to(self.root).as_posix()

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
