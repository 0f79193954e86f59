"""Finding the labels that recordings already have, for `fill`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsn_speech.core.records import Segment, Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.label_files import LabelFile, read_label_file
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.pairing import files_beside, ranked_labels
from dsn_speech.formats.audio import has_audio_suffix
from dsn_speech.formats.ours import has_guesses
from dsn_speech.formats.textgrid import TextGrid
from dsn_speech.formats.tiers import PREDICTED, Tier
from dsn_speech.workflows.labelling.inputs import Inputs


class OwnLabels:
    """`paths` has each recording's label file, and then any copies from `fill`."""

    def __init__(self, inputs: Inputs, tier: str, reading: CorpusSettings, medium: Medium):
        self._medium = medium
        self._encoding = reading.encoding
        self._in_tables = inputs.in_tables
        self.paths: dict[Path, list[Path]] = {}
        neighbours = _beside(path for path in inputs.names if path not in inputs.elsewhere)
        for recording in inputs.names.keys() - inputs.in_tables.keys():
            found = dict.fromkeys(
                [*neighbours.get(recording, ()), *inputs.beside.get(recording, ())]
            )
            # A file of earlier predictions alone is copied too, since it may have been corrected.
            ranked = ranked_labels(recording, found, tier) or ranked_labels(
                recording, found, PREDICTED
            )
            if ranked:
                self.paths[recording] = [ranked[0], *filter(has_guesses, ranked[1:])]

    def is_elan(self, recording: Path) -> bool:
        return recording in self.paths and self.paths[recording][0].suffix.lower() == ".eaf"

    def read(self, recording: Path) -> list[LabelFile]:
        """The first is empty if nothing in the recording is labelled yet."""
        extent = self._medium.extent(Source(recording))
        if recording in self.paths:
            return [read_label_file(p, extent, self._encoding) for p in self.paths[recording]]
        tiers = _speakers_tiers(self._in_tables.get(recording, ()), extent.duration)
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
    """One recording's labels from a Kaldi directory."""
    by_speaker: dict[str, list[Segment]] = defaultdict(list)
    for u in utterances:
        shift = u.source.start
        by_speaker[u.speaker] += [
            replace(s, start=round(s.start + shift, 9), end=round(s.end + shift, 9))
            for s in u.segments
        ]
    return tuple(
        Tier(f"{speaker} - phones" if speaker else "phones", 0.0, duration, tuple(own))
        for speaker, own in by_speaker.items()
    )
