"""Telling timed sentences from timed phones. Learned as classes, they give a useless model."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import Segment
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_LEAST_SHARE_OF_LABELS = 0.2
_LEAST_SHARE_OF_TIME = 0.5


def with_transcripts_refused(corpus: Corpus) -> Corpus:
    """Adds a problem for each label file that mostly holds sentences."""
    log = Log()
    classes = {label for label, count in corpus.label_counts().items() if count > 2}
    by_file: dict[Path, list[Segment]] = defaultdict(list)
    for u in corpus.utterances:
        if path := corpus.label_files.get(u.source.path):
            by_file[path] += u.segments
    for path, segments in by_file.items():
        if sentences := transcript_in(segments, classes):
            log.problem(
                DsnError(
                    f"holds transcripts of whole utterances, such as {sentences[0].label[:40]!r}, "
                    "and not timed phones. Choose a tier of phones with `tier`, or time the "
                    "phones first with `align()`.",
                    path,
                    sentences[0].line,
                )
            )
    return corpus.logged(log)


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
