"""Finding the labels that recordings already have, for `fill`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dsn_speech.core.records import Segment, Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.pairing import (
    files_beside,
    files_to_open,
    is_plain_transcript,
    ranked_labels,
)
from dsn_speech.formats.audio import has_audio_suffix
from dsn_speech.formats.text import EncodingError, one_line
from dsn_speech.formats.textgrid import TextGrid
from dsn_speech.formats.tiers import PREDICTED, TRANSCRIPT, Tier
from dsn_speech.formats.transcripts import read_transcript
from dsn_speech.workflows.labelling.inputs import Inputs


class OwnLabels:
    """`paths` has each recording's label file, and then any copies from `fill`.

    Where there is none, `texts` has any transcript, which is copied too so that training keeps it.
    """

    def __init__(self, inputs: Inputs, tier: str, reading: CorpusSettings, medium: Medium):
        self._medium = medium
        self._encoding = reading.encoding
        self._in_tables = inputs.in_tables
        self.paths: dict[Path, list[Path]] = {}
        self.texts: dict[Path, Path] = {}
        neighbours = _beside(path for path in inputs.names if path not in inputs.elsewhere)
        for recording in inputs.names:
            found = dict.fromkeys(
                [*neighbours.get(recording, ()), *inputs.beside.get(recording, ())]
            )
            # A file of earlier predictions alone is copied too, since it may have been corrected.
            ranked = ranked_labels(recording, found, tier) or ranked_labels(
                recording, found, PREDICTED
            )
            if ranked:
                self.paths[recording] = files_to_open(ranked)
            elif texts := list(filter(is_plain_transcript, found)):
                self.texts[recording] = texts[0]

    @property
    def files_read(self) -> set[Path]:
        return set(self.texts.values()).union(*self.paths.values())

    def is_elan(self, recording: Path) -> bool:
        return recording in self.paths and self.paths[recording][0].suffix.lower() == ".eaf"

    def read(self, recording: Path) -> list[LabelFile]:
        """The first has no tiers if nothing is known of the recording yet."""
        extent = self._medium.extent(Source(recording))
        listed = self._in_tables.get(recording, [])
        if recording in self.paths and not any(u.segments for u in listed):
            return [read_label_file(p, extent, self._encoding) for p in self.paths[recording]]
        if recording in self.texts and not listed:
            with suppress(EncodingError):  # Training will name it, if it is needed.
                said = read_transcript(self.texts[recording], self._encoding)
                listed = [
                    Utterance("", Source(recording), 0.0, extent.duration, (), transcript=said)
                ]
        tiers = _speakers_tiers(listed, extent.duration)
        return [LabelFile(recording, TextGrid(0.0, extent.duration, tiers))]


def _beside(recordings: Iterable[Path]) -> Mapping[Path, list[Path]]:
    """Each folder is listed once, however many recordings it holds."""
    by_folder = defaultdict(list)
    for recording in recordings:
        by_folder[recording.parent].append(recording)
    beside: dict[Path, list[Path]] = {}
    for folder, own in by_folder.items():
        places = [folder, folder.parent / "lab"] if folder.name == "wav" else [folder]
        files = sorted(path for place in places if place.is_dir() for path in place.iterdir())
        beside |= files_beside(list(dict.fromkeys([*own, *filter(has_audio_suffix, files)])), files)
    return beside


def _speakers_tiers(utterances: Sequence[Utterance], duration: float) -> tuple[Tier, ...]:
    """One recording's labels from a corpus's tables, or else its transcripts."""
    is_timed = any(u.segments for u in utterances)
    kind = "phones" if is_timed else TRANSCRIPT
    by_speaker: dict[str, list[Segment]] = defaultdict(list)
    for u in utterances:
        for s in u.segments if is_timed else [Segment(u.start, u.end, one_line(u.text))]:
            if s.label:
                by_speaker[u.speaker].append(s.shifted(u.source.start))
    return tuple(
        Tier(f"{speaker} - {kind}" if speaker else kind, 0.0, duration, tuple(own))
        for speaker, own in by_speaker.items()
    )
