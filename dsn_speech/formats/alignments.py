"""Aligned transcripts as tiers, as JSON values and as rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import AlignedUtterance, Prediction, Segment
from dsn_speech.formats.textgrid import interval_tier
from dsn_speech.formats.tiers import Tier, marked_time


def aligned_tiers(prediction: Prediction) -> tuple[Tier, ...]:
    """As the Montreal Forced Aligner has them: words, then phones, with pauses left empty."""
    by_speaker = defaultdict(list)
    for u in prediction.utterances:
        by_speaker[u.speaker].append(u)
    tiers = []
    for speaker, own in by_speaker.items():
        words = [word for u in own for word in u.words]
        phones = [s for u in own for s in u.segments if not is_silence(s.label)]
        for kind, segments in {"words": words, "phones": phones}.items():
            if segments or kind == "phones":
                name = f"{speaker} - {kind}" if len(by_speaker) > 1 else kind
                marked = with_marked_times(segments, prediction.duration)
                tier = interval_tier(name, marked, 0.0, prediction.duration)
                tiers.append(replace(tier, participant=speaker, by_aligner=True))
    return tuple(tiers)


def with_marked_times(segments: Sequence[Segment], duration: float) -> list[Segment]:
    def inner(time: float) -> float:
        return marked_time(time) if 0 < time < duration else time

    return [Segment(inner(s.start), inner(s.end), s.label) for s in segments]


def phones_in_words(prediction: Prediction) -> Iterator[tuple[AlignedUtterance, Segment, str]]:
    """Each phone or pause, with its utterance and its word, if it is in one."""
    for u in prediction.utterances:
        words = iter(u.words)
        word = next(words, None)
        for s in u.segments:
            while word and word.end <= s.middle:
                word = next(words, None)
            yield u, s, word.label if word and word.start <= s.middle else ""


def alignment_as_json(prediction: Prediction) -> dict[str, Any]:
    def values(start: float, end: float, speaker: str, **others: Any) -> dict[str, Any]:
        times = {"start": round(start, 6), "end": round(end, 6)}
        return times | others | ({"speaker": speaker} if speaker else {})

    def labelled(s: Segment, speaker: str) -> dict[str, Any]:
        probability = round(s.probability or 0, 4)
        return values(s.start, s.end, speaker, label=s.label, probability=probability)

    utterances = prediction.utterances
    return {
        "segments": [labelled(s, u.speaker) for u in utterances for s in u.segments],
        "words": [labelled(word, u.speaker) for u in utterances for word in u.words],
        "fit": round(prediction.fit or 0, 4),
        "utterances": [
            values(u.start, u.end, u.speaker, text=u.text, fit=round(u.fit, 4)) for u in utterances
        ],
    }
