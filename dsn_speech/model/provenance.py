"""Which speech a model was trained or tuned on, so that it is never passed off as a test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dsn_speech.core.files import file_digest
from dsn_speech.core.records import Source, Utterance
from dsn_speech.corpora.media import Medium
from dsn_speech.corpora.spans import Spans
from dsn_speech.formats.audio import FINGERPRINT_SIZE


@dataclass(frozen=True)
class TrainingAudio:
    """A row for each utterance.

    Attributes:
        spans: (rows, 3): a hash of the file plus its channel, start ms and end ms.
        fingerprints: (rows, FINGERPRINT_SIZE), zero where one is not known. None if none is.
    """

    spans: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    fingerprints: np.ndarray | None = None

    @classmethod
    def of(
        cls, utterances: Sequence[Utterance], medium: Medium, digests: Mapping[Path, str]
    ) -> "TrainingAudio":
        """`digests` holds those of the files' digests that are known already."""
        sources = [u.source.whole for u in utterances]
        keys = _file_keys(sources, digests)
        spans = [
            (keys[source], *(round(1000 * time) for time in u.labelled_span))
            for u, source in zip(utterances, sources, strict=True)
        ]
        return cls(np.array(spans, np.int64).reshape(-1, 3), medium.fingerprints(sources))

    def __add__(self, other: "TrainingAudio") -> "TrainingAudio":
        spans = np.concatenate([self.spans, other.spans])
        if self.fingerprints is None and other.fingerprints is None:
            return TrainingAudio(spans)
        fingerprints = [
            np.zeros((len(part.spans), FINGERPRINT_SIZE))
            if part.fingerprints is None
            else part.fingerprints
            for part in (self, other)
        ]
        return TrainingAudio(spans, np.concatenate(fingerprints))

    def left_out_of(self, utterances: Sequence[Utterance], medium: Medium) -> list[Utterance]:
        """Each utterance without its labels on this audio, which may leave it none."""
        sources = list(dict.fromkeys(u.source.whole for u in utterances))
        seconds = (self.spans[:, 1:] / 1000).tolist()
        used = {
            source: Spans(seconds[row] for row in rows)
            for source, rows in self._rows_of(sources, medium).items()
        }
        remainders = []
        for u in utterances:
            spans = used[u.source.whole]
            offset = u.source.start
            kept = (s for s in u.segments if not spans.overlaps(offset + s.start, offset + s.end))
            remainders.append(replace(u, segments=tuple(kept)))
        return remainders

    def overlaps(self, utterances: Sequence[Utterance], medium: Medium) -> bool:
        return self.left_out_of(utterances, medium) != list(utterances)

    def _rows_of(self, sources: Sequence[Source], medium: Medium) -> dict[Source, list[int]]:
        """The rows that are of each source: the same file, or else the same samples."""
        by_key = defaultdict(list)
        for row, key in enumerate(self.spans[:, 0].tolist()):
            by_key[key].append(row)
        same = {} if self.fingerprints is None else medium.matches(sources, self.fingerprints)
        return {
            source: by_key.get(key, []) + same.get(source, [])
            for source, key in _file_keys(sources, {}).items()
        }


def _file_keys(sources: Sequence[Source], digests: Mapping[Path, str]) -> dict[Source, int]:
    keys = {}
    for source in dict.fromkeys(sources):
        digest = digests.get(source.path) or file_digest(source.path)
        keys[source] = int(digest[:15], 16) + (source.channel or 0)
    return keys
