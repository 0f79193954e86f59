"""Which speech a model was trained or tuned on, so that it is never passed off as a test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsn_speech.corpora.corpus import file_digest
from dsn_speech.model import Model
from dsn_speech.records import Utterance


def heard_spans(utterances: Sequence[Utterance], digests: Mapping[Path, str]) -> np.ndarray:
    """(audio hash, start ms, end ms) of each utterance's labels."""
    paths = dict.fromkeys(u.source.path for u in utterances)
    keys = {path: int((digests.get(path) or file_digest(path))[:15], 16) for path in paths}
    return np.array(
        [
            (
                keys[u.source.path] + (u.source.channel or 0),
                round(1000 * (u.source.start + u.segments[0].start)),
                round(1000 * (u.source.start + u.segments[-1].end)),
            )
            for u in utterances
        ],
        np.int64,
    ).reshape(-1, 3)


def unheard(model: Model, utterances: Sequence[Utterance]) -> list[Utterance]:
    """Each utterance without the labels that the model has heard, which may leave it none."""
    heard = defaultdict(list)
    for key, start, end in model.heard.tolist():
        heard[key].append((start / 1000, end / 1000))
    fresh = []
    for u, (key, _, _) in zip(utterances, heard_spans(utterances, {}).tolist(), strict=True):
        segments = (
            s
            for s in u.segments
            if not any(a <= u.source.start + s.middle <= b for a, b in heard[key])
        )
        fresh.append(replace(u, segments=tuple(segments)))
    return fresh


def any_heard(model: Model, utterances: Sequence[Utterance]) -> bool:
    return unheard(model, utterances) != list(utterances)
