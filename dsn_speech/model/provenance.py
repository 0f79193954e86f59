"""Which speech a model was trained or tuned on, so that it is never passed off as a test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsn_speech.core.records import Source, Utterance
from dsn_speech.corpora.corpus import file_digest
from dsn_speech.corpora.recordings import is_matrix
from dsn_speech.corpora.spans import Spans
from dsn_speech.formats import audio
from dsn_speech.model.model import Heard, Model


def record_heard(utterances: Sequence[Utterance], digests: Mapping[Path, str]) -> Heard:
    """`digests` holds those of the files' digests that are known already."""
    sources = [u.source.whole for u in utterances]
    keys = _file_keys(sources, digests)
    spans = [
        (keys[source], *(round(1000 * time) for time in u.labelled_span))
        for u, source in zip(utterances, sources, strict=True)
    ]
    has_samples = not any(is_matrix(source.path) for source in sources)
    return Heard(
        np.array(spans, np.int64).reshape(-1, 3),
        audio.fingerprints(sources) if has_samples else None,
    )


def unheard(model: Model, utterances: Sequence[Utterance]) -> list[Utterance]:
    """Each utterance without the labels that the model has heard, which may leave it none."""
    sources = list(dict.fromkeys(u.source.whole for u in utterances))
    seconds = (model.heard.spans[:, 1:] / 1000).tolist()
    heard = {
        source: Spans(seconds[row] for row in rows)
        for source, rows in _rows_of(sources, model.heard).items()
    }
    fresh = []
    for u in utterances:
        spans, offset = heard[u.source.whole], u.source.start
        segments = (s for s in u.segments if not spans.overlaps(offset + s.start, offset + s.end))
        fresh.append(replace(u, segments=tuple(segments)))
    return fresh


def any_heard(model: Model, utterances: Sequence[Utterance]) -> bool:
    return unheard(model, utterances) != list(utterances)


def _rows_of(sources: Sequence[Source], heard: Heard) -> dict[Source, list[int]]:
    """The rows of `heard` that are of each source: the same file, or else the same samples."""
    by_key = defaultdict(list)
    for row, key in enumerate(heard.spans[:, 0].tolist()):
        by_key[key].append(row)
    rows = {source: by_key.get(key, []) for source, key in _file_keys(sources, {}).items()}
    if heard.samples is not None:
        lengths = set(heard.samples[:, 0].tolist())
        suspects = [
            source
            for source in sources
            if not is_matrix(source.path) and audio.probe(source).samples in lengths
        ]
        found = audio.same_audio(audio.fingerprints(suspects), heard.samples)
        rows |= {source: rows[source] + same for source, same in zip(suspects, found, strict=True)}
    return rows


def _file_keys(sources: Sequence[Source], digests: Mapping[Path, str]) -> dict[Source, int]:
    return {
        source: int((digests.get(source.path) or file_digest(source.path))[:15], 16)
        + (source.channel or 0)
        for source in dict.fromkeys(sources)
    }
