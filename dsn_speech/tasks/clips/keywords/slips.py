"""Notes on keywords and clips that are probably not what the user meant."""

from collections.abc import Iterator, Mapping
from statistics import median

from dsn_speech.core.records import OTHER_SPEECH
from dsn_speech.tasks.clips.keywords.sampling import LONGEST_KEYWORD_SECONDS

_NAMES_FOR_THE_REST = {"unknown", "other", "background", "noise", "silence", "negative"}
_TIMES_TOO_LONG = 3


def slips(speech_seconds: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    """From the seconds of speech in each keyword's clips, by their names."""
    for label, clips in speech_seconds.items():
        usual = median(clips.values())
        if label.strip("_").lower() in _NAMES_FOR_THE_REST:
            yield f"{label!r} is taken for a keyword. To reject it, name it {OTHER_SPEECH}."
        if usual > LONGEST_KEYWORD_SECONDS:
            yield (
                f"{label!r} lasts {usual:.1f} s, and only its last {LONGEST_KEYWORD_SECONDS} s "
                "count."
            )
        limit = max(_TIMES_TOO_LONG * usual, LONGEST_KEYWORD_SECONDS)
        if odd := [name for name, seconds in clips.items() if not 0 < seconds <= limit]:
            yield (
                f"{label!r} has clips with no speech, or far more than its others: {len(odd)}, "
                f"such as {odd[0]}. Check them."
            )
