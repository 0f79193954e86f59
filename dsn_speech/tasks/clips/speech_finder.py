"""Finding the speech within a clip, so that the room is not learned as the word."""

from collections.abc import Sequence

import numpy as np

from dsn_speech.core.records import QUIET_CLASS, Segment, Utterance
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.corpora.clips import class_of
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.mel import plain_log_mel

# Speech stands this far above the room, and its faintest sounds this far below its peak.
_ABOVE_ROOM_DB = 5.0
_FAINTEST_DB = 30.0
# A burst counts only if it comes this near to the peak, so that clicks and breaths do not.
_BURST_DB = 12.0
# What is quieter than this is padding, not the room.
_PADDING_DB = 50.0
_LONGEST_GAP_SECONDS = 0.2
_MARGIN_SECONDS = 0.04
_SMOOTHING_SECONDS = 0.05


def speech_in_clips(clips: Sequence[Utterance], settings: FeatureSettings) -> list[list[Segment]]:
    """Where each clip's class is said, found on the frames of a front end with these `settings`."""
    levels = compute_features(clips, plain_log_mel(settings))
    found = []
    for clip, log_mel in zip(clips, levels.by_example(), strict=True):
        label = class_of(clip)
        spans = [] if label == QUIET_CLASS else find_speech(log_mel.numpy(), levels.hop)
        found.append([Segment(start, end, label) for start, end in spans])
    return found


def find_speech(log_mel: np.ndarray, hop: float) -> list[tuple[float, float]]:
    """(start, end) in seconds. A clip whose level hardly changes is speech throughout.

    Args:
        log_mel: (frames, bands), not normalised, since that can raise the room's level.
    """
    from scipy import ndimage

    width = max(1, round(_SMOOTHING_SECONDS / hop))
    level = ndimage.uniform_filter1d(log_mel.mean(axis=1) * 10 / np.log(10), width)
    peak = level.max()
    room = np.percentile(level[level > peak - _PADDING_DB], 15)
    active = np.flatnonzero(level >= max(room + _ABOVE_ROOM_DB, peak - _FAINTEST_DB))
    if peak - room < _ABOVE_ROOM_DB:
        active = np.flatnonzero(level > peak - _FAINTEST_DB)
    bursts = np.split(active, np.flatnonzero(np.diff(active) * hop > _LONGEST_GAP_SECONDS) + 1)
    return [
        (max(0.0, burst[0] * hop - _MARGIN_SECONDS), (burst[-1] + 1) * hop + _MARGIN_SECONDS)
        for burst in bursts
        if level[burst].max() >= max(peak - _BURST_DB, (peak + room) / 2)
    ]


def seconds_spanned(speech: Sequence[Segment]) -> float:
    """From its first start to its last end, or 0 if there is none."""
    return speech[-1].end - speech[0].start if speech else 0.0
