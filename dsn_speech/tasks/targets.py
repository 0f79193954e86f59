"""Timed labels to frame targets. Label p with S states has the targets p*S to p*S + S - 1."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from dsn_speech.core.cache_folder import cache_folder
from dsn_speech.core.records import UNLABELLED, Segment, frame_at
from dsn_speech.frontends.feature_set import FeatureSet
from dsn_speech.training.frames import Frames


def frame_span(segment: Segment, hop: float, first: int, count: int) -> tuple[int, int]:
    """The frames whose centres lie in `segment`, of `count` frames that begin at frame `first`."""
    start, stop = (frame_at(time, hop) - first for time in (segment.start, segment.end))
    return min(max(start, 0), count), min(max(stop, 0), count)


@lru_cache(maxsize=256)
def equal_states(frames: int, states: int) -> np.ndarray:
    """Cut a phone into equal parts. Of three states, one frame takes the middle, two the ends."""
    return (2 * np.arange(frames) + 1) * states // (2 * max(frames, 1))


def frame_targets(
    segments: Iterable[Segment],
    numbers: Mapping[str, int],
    states: int,
    *,
    hop: float,
    first: int,
    count: int,
) -> np.ndarray:
    """A target for each frame. Labels missing from `numbers` are left unlabelled."""
    targets = np.full(count, UNLABELLED, np.int16)
    for segment in segments:
        if segment.label in numbers:
            start, stop = frame_span(segment, hop, first, count)
            first_state = numbers[segment.label] * states
            targets[start:stop] = first_state + equal_states(stop - start, states)
    return targets


def labelled_frames(
    features: FeatureSet, segments: Iterable[Sequence[Segment]], labels: Sequence[str], states: int
) -> Frames:
    """The features with their targets. `segments` has each example's labels, in its own time."""
    numbers = {label: number for number, label in enumerate(labels)}
    targets = [
        frame_targets(own, numbers, states, hop=features.hop, first=example.first, count=count)
        for example, own, count in zip(features.examples, segments, features.lengths, strict=True)
    ]
    frames = Frames.of(features.rows, features.lengths, torch.from_numpy(np.concatenate(targets)))
    copies = max(example.copy for example in features.examples if not example.scene)
    return replace(frames, copies=copies + 1, scratch=cache_folder())
