"""Telling timed sentences from timed phones, and choosing the tiers that hold a transcript."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import Segment
from dsn_speech.corpora.spans import Spans
from dsn_speech.formats.tiers import Tier, choose_tiers

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_LEAST_SHARE_OF_LABELS = 0.2
_LEAST_SHARE_OF_TIME = 0.5
_TRANSCRIPTS = re.compile(
    r"utt(erances?)?|transcri(pts?|ptions?)|te?xt|tx|sentences?|phrases?|ort(ho(graphy)?)?|speech"
    r"|.*phrase-txt.*"
)
_REMARKS = re.compile(
    r"notes?|comments?|.*translations?|ft\w?|gloss(es)?|ref|style|noises?|topics?"
)
# Two tiers that share more of their time than this are not two speakers' turns.
_MOST_OVERLAP = 0.8


def transcript_in(segments: Sequence[Segment], classes: Collection[str]) -> list[Segment]:
    """The sentences among `segments`, if that is what they mostly are.

    `classes` are labels known to come again and again, which may have two or three words.
    """
    said = spoken(segments)
    sentences = [s for s in said if _is_sentence(s, classes)]
    seconds, all_seconds = (sum(s.duration for s in own) for own in (sentences, said))
    is_transcript = (
        len(sentences) > _LEAST_SHARE_OF_LABELS * len(said)
        and seconds >= _LEAST_SHARE_OF_TIME * all_seconds
    )
    return sentences if is_transcript else []


def spoken(segments: Iterable[Segment]) -> list[Segment]:
    return [s for s in segments if s.label and not is_silence(s.label)]


def mostly_unknown(segments: Iterable[Segment], classes: Collection[str]) -> bool:
    """Whether most of what is spoken is none of `classes`, as words are among phones."""
    said = spoken(segments)
    return sum(s.label not in classes for s in said) > len(said) / 2


def _is_sentence(segment: Segment, classes: Collection[str]) -> bool:
    if segment.duration < 0.5:
        return False
    words = max(len(segment.label.split()), len(_UNSPACED.findall(segment.label)) // 2)
    return words >= 4 or (words >= 2 and segment.label not in classes)


def utterance_tiers(tiers: Sequence[Tier], name: str, path: Path) -> list[Tier]:
    """One for each speaker: those that `name` lists, or else the likeliest. There may be none."""
    if name:
        names = [name] if any("," in tier.name for tier in tiers) else name.split(",")
        chosen = (tier for own in names if tiers for tier in choose_tiers(tiers, own, path))
        return list({tier.name: tier for tier in chosen}.values())
    written = [t for t in tiers if _may_be_speech(t) and (t.is_words or not holds_phones(t))]
    found = (
        [tier for tier in written if _TRANSCRIPTS.fullmatch(tier.kind)]
        or [tier for tier in written if not tier.is_words]
        or written
    )
    for one, other in combinations(found, 2):
        if not _are_two_speakers(one, other):
            raise DsnError(
                f"its tiers {one.name!r} and {other.name!r} are not two speakers' turns. Name "
                "those that hold the transcript with `tier`, with commas between.",
                path,
            )
    return found


def holds_utterances(tier: Tier) -> bool:
    """Whether its name or its sentences show that."""
    is_plain = _TRANSCRIPTS.fullmatch(tier.kind) or transcript_in(tier.segments, ())
    return _may_be_speech(tier) and bool(is_plain) and not holds_phones(tier)


def _may_be_speech(tier: Tier) -> bool:
    is_other = tier.points or tier.is_predicted or tier.by_aligner or _REMARKS.fullmatch(tier.kind)
    return not is_other and bool(spoken(tier.segments))


def holds_phones(tier: Tier) -> bool:
    """Timed ones, and not a string of them in each interval."""
    is_named = tier.is_phones and not any(" " in s.label.strip() for s in tier.segments)
    return is_named or tier.has_short_labels


def _are_two_speakers(one: Tier, other: Tier) -> bool:
    if one.speaker or other.speaker:
        return one.speaker.casefold() != other.speaker.casefold()
    first, second = spoken(one.segments), spoken(other.segments)
    lengths = [Spans.of(said).seconds for said in (first, second)]
    shared = sum(lengths) - Spans.of(first + second).seconds
    return one.name != other.name and shared <= _MOST_OVERLAP * max(lengths)
