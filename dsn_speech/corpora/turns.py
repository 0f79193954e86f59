"""A recording with a tier for each speaker, as each speaker's turns."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import Segment, Source, Utterance
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.spans import Spans
from dsn_speech.formats import audio


def speakers_turns(
    recording: Utterance, labels: Mapping[str, Sequence[Segment]], log: Log
) -> list[Utterance]:
    """`recording` has no labels, and `labels` has each speaker's.

    A turn reaches up to the others' speech in the same channel, so that their speech is never
    taken for this speaker's pause. Where two speak at once, neither is kept.
    """
    speech = {
        speaker: [(s.start, s.end) for s in segments if not is_silence(s.label)]
        for speaker, segments in labels.items()
    }
    sources = speakers_sources(recording.source, speech)
    turns = []
    for speaker, source in sources.items():
        name = f"{recording.id}#{speaker}"
        if recording.source.channel not in (None, source.channel):
            log.count("tiers of speakers in another channel were skipped", name)
            continue
        if source != recording.source:
            log.count("speakers' tiers were read from their own channels", name)
        others = [
            span
            for other in speech
            if other != speaker and sources[other] == source
            for span in speech[other]
        ]
        taken = Spans(others)
        overlapped = [span for span in speech[speaker] if taken.overlaps(*span)]
        for start, _ in overlapped:
            log.count(
                "labels overlap another speaker's speech, and were left out",
                f"{name} at {start:.2f} s",
            )
        own = replace(recording, id=name, source=source, speaker=speaker)
        turns += _turns(own, labels[speaker], Spans([*others, *overlapped]))
    return turns


def speakers_sources(
    source: Source, speech: Mapping[str, list[tuple[float, float]]]
) -> dict[str, Source]:
    """Each speaker's own channel, if the channels hold different speech."""
    if audio.probe(source).channels > 1:
        reader = audio.Reader(Source(source.path))
        for _ in reader:
            pass
        if (levels := reader.levels) and levels.hold_different_speech():
            return {
                speaker: replace(source, channel=levels.channel_of(spans))
                for speaker, spans in speech.items()
            }
    return dict.fromkeys(speech, source)


def _turns(recording: Utterance, segments: Sequence[Segment], taken: Spans) -> list[Utterance]:
    starts, ends = [s.start for s in segments], [s.end for s in segments]
    turns = []
    for start, end in taken.gaps(recording.start, recording.end):
        inside = [
            replace(s, start=max(s.start, start), end=min(s.end, end))
            for s in segments[bisect_right(ends, start) : bisect_left(starts, end)]
            if is_silence(s.label) or start <= s.middle < end
        ]
        if not all(is_silence(s.label) for s in inside):
            name = f"{recording.id}@{start:.2f}"
            turns.append(replace(recording, id=name, start=start, end=end, segments=tuple(inside)))
    return turns
