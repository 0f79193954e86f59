"""Finding the speech within a clip, so that the room is not learned as the word."""

import numpy as np
from scipy import ndimage

from dsn_speech.settings import FeatureSettings

# Speech stands this far above the room, and its faintest sounds this far below its peak.
_ABOVE_ROOM_DB, _FAINTEST_DB = 5.0, 30.0
# A burst counts only if it comes this near to the peak, so that clicks and breaths do not.
_BURST_DB = 12.0
_LONGEST_GAP_SECONDS, _MARGIN_SECONDS, _SMOOTHING_SECONDS = 0.2, 0.04, 0.05


def find_speech(rows: np.ndarray, settings: FeatureSettings) -> list[tuple[float, float]]:
    """(start, end) in seconds. A clip whose level hardly changes is speech throughout."""
    hop = settings.hop
    mean_log_power = (
        rows[:, 0] / settings.mels**0.5
        if settings.kind == "mfcc"
        else rows[:, : settings.mels].mean(axis=1)
    )
    level = ndimage.uniform_filter1d(
        mean_log_power * 10 / np.log(10), max(1, round(_SMOOTHING_SECONDS / hop))
    )
    peak = level.max()
    # Digital silence that pads a clip is not the room.
    room = np.percentile(level[level > peak - 45], 15)
    if peak - room < _ABOVE_ROOM_DB:
        return [(0.0, len(rows) * hop)]
    active = np.flatnonzero(level >= max(room + _ABOVE_ROOM_DB, peak - _FAINTEST_DB))
    bursts = np.split(active, np.flatnonzero(np.diff(active) * hop > _LONGEST_GAP_SECONDS) + 1)
    return [
        (max(0.0, burst[0] * hop - _MARGIN_SECONDS), (burst[-1] + 1) * hop + _MARGIN_SECONDS)
        for burst in bursts
        if len(burst) and level[burst].max() >= max(peak - _BURST_DB, (peak + room) / 2)
    ]
