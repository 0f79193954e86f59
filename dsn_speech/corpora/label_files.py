"""One recording's label file, in any format, as tiers on the recording's own clock."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.phone_sets import to_cmu
from dsn_speech.core.records import Segment
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.media import Extent
from dsn_speech.corpora.pairing import LABEL_SUFFIXES, is_plain_transcript
from dsn_speech.corpora.phn_rate import require_same_rate
from dsn_speech.formats.columns import is_audacity, read_audacity, read_phn
from dsn_speech.formats.elan import is_elan_export, read_eaf, read_elan_export
from dsn_speech.formats.guesses import Guesses, guesses_in, without_guesses
from dsn_speech.formats.htk import read_lab
from dsn_speech.formats.text import clean_label, peek_text, read_text
from dsn_speech.formats.textgrid import TextGrid, read_textgrid
from dsn_speech.formats.tiers import PREDICTED, MissingTierError, Tier, choose_tiers

_TIMIT_EDGES = {"h#", "H#"}


@dataclass(frozen=True)
class LabelFile:
    """`grid` has every tier, in the file's times. `offset` is the recording's start in those.

    A format without tiers gives one that has no name.
    """

    path: Path
    grid: TextGrid
    offset: float = 0.0

    @cached_property
    def own_tiers(self) -> tuple[Tier, ...]:
        return without_guesses(self.grid.tiers)

    @cached_property
    def guesses(self) -> Guesses:
        """In the recording's times."""
        return guesses_in([self.tidied(t) for t in self.grid.tiers if t not in self.own_tiers])

    def has_labels_beyond(self, other: "LabelFile") -> bool:
        """Whether its own tiers have a label that the `other`'s lack, to within a millisecond."""

        def labels(file: LabelFile, nudges: Sequence[int]) -> set[tuple[str, int]]:
            segments = (s for tier in file.own_tiers for s in file.tidied(tier).segments if s.label)
            return {(s.label, round(1000 * s.start) + nudge) for s in segments for nudge in nudges}

        return not labels(self, [0]) <= labels(other, [-1, 0, 1])

    def tidied(self, tier: Tier) -> Tier:
        """With clean labels, in the recording's times."""
        return replace(tier, segments=tuple(map(self._tidy, tier.segments)))

    def labels(self, name: str) -> list[Tier]:
        """The tier that holds the labels, or one for each speaker, in the recording's times."""
        tiers = self.grid.tiers if name.casefold().startswith(PREDICTED) else self.own_tiers
        if not tiers and self.grid.tiers:
            return []
        unnamed = len(tiers) == 1 and not tiers[0].name and not tiers[0].points
        chosen = tiers if unnamed else choose_tiers(tiers, name, self.path)
        for tier in chosen:
            if tier.untimed and not tier.segments:
                raise DsnError(
                    f"its tier {tier.name!r} subdivides another without times of its own. "
                    "Align it in ELAN, or choose another with `tier`.",
                    self.path,
                )
        return [self.tidied(tier) for tier in chosen]

    def labels_as_trained(self, name: str, trained: str) -> tuple[list[Tier], list[str]]:
        """Unless `name` is given: the tier that training read, or else the usual one and a note."""
        try:
            return self.labels(name or trained), []
        except MissingTierError:
            if name:
                raise
        tiers = self.labels("")
        return tiers, [
            f"{self.path.name} has no tier {trained!r}, as training's files had, so "
            f"{tier.name!r} was read"
            for tier in tiers
        ]

    def _tidy(self, segment: Segment) -> Segment:
        label = clean_label(segment.label)
        if not self.offset and label == segment.label:
            return segment
        return replace(segment.shifted(-self.offset), label=label)


def read_label_file(path: Path, recording: Extent, encoding: str = "") -> LabelFile:
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        grid = read_textgrid(path, encoding)
        return LabelFile(path, grid, _offset(grid, recording.duration, path))
    if suffix == ".eaf":
        tiers = read_eaf(path, encoding)
    elif suffix == ".txt" and is_elan_export(peek_text(path)):
        tiers = read_elan_export(path, encoding)
    else:
        tiers = [Tier("", 0.0, recording.duration, tuple(_columns(path, recording, encoding)))]
    return LabelFile(path, TextGrid(0.0, recording.duration, tuple(tiers)))


def _columns(path: Path, recording: Extent, encoding: str) -> list[Segment]:
    if path.suffix.lower() == ".lab":
        return read_lab(path, encoding)
    if path.suffix.lower() != ".phn":
        return read_audacity(path, encoding)
    segments = read_phn(path, recording.rate, encoding)
    require_same_rate(segments, recording, path)
    return segments


def _offset(grid: TextGrid, duration: float, path: Path) -> float:
    """Praat keeps the times of an extracted part in its TextGrid, but a sound file starts at 0."""
    misfit_if_shifted = abs(grid.end - grid.start - duration)
    misfit = abs(grid.end - duration)
    if misfit_if_shifted <= LABEL_OVERRUN_SECONDS and misfit_if_shifted < misfit:
        return grid.start
    if grid.start > LABEL_OVERRUN_SECONDS and grid.end > duration + LABEL_OVERRUN_SECONDS:
        raise DsnError(
            f"runs from {grid.start:g} s to {grid.end:g} s, which is neither inside its "
            f"{duration:g} s of audio nor as long. Extract the same part of both in Praat.",
            path,
        )
    return 0.0


def read_phone_sequence(
    given: str,
    reading: CorpusSettings,
    trained_tier: str,
    known: Collection[str],
    recording: Extent,
) -> tuple[Sequence[str] | Sequence[Segment], list[str]]:
    """Phones typed out, or those of a label file or a text file; and notes for the user."""
    path = Path(given)
    suffix = path.suffix.lower()
    if not os.path.isfile(given) and suffix not in LABEL_SUFFIXES:  # noqa: PTH113 (Path.is_file fails on long text)
        return given.split(), []
    if is_plain_transcript(path) or (
        suffix not in LABEL_SUFFIXES and not is_audacity(peek_text(path))
    ):
        return read_text(path, reading.encoding).split(), []
    file = read_label_file(path, recording, reading.encoding)
    tiers, notes = file.labels_as_trained(reading.tier, trained_tier)
    if len(tiers) > 1:
        names = ", ".join(repr(own.name) for own in tiers)
        raise DsnError(f"has a tier for each speaker. Choose one with `tier`: {names}.", path)
    segments = [s for own in tiers for s in own.segments if s.label]
    is_timit = _TIMIT_EDGES & {s.label for s in segments} and _TIMIT_EDGES.isdisjoint(known)
    return to_cmu(segments) if is_timit else segments, notes
