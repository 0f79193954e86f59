"""Telling timed sentences from timed phones. Learned as classes, they give a useless model."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from dsn_speech.corpora.corpus import Corpus
from dsn_speech.errors import DsnError
from dsn_speech.phone_sets import is_silence
from dsn_speech.records import Segment

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_LEAST_SHARE_OF_LABELS, _LEAST_SHARE_OF_TIME = 0.2, 0.5


def refuse_transcripts(corpus: Corpus) -> None:
    """Add a problem for each label file that mostly holds sentences."""
    counts = corpus.label_counts()
    by_file: dict[Path, list[Segment]] = defaultdict(list)
    for u in corpus.utterances:
        if path := corpus.label_files.get(u.source.path):
            by_file[path] += [s for s in u.segments if not is_silence(s.label)]
    for path, segments in by_file.items():
        sentences = [s for s in segments if _is_sentence(s, counts)]
        seconds, all_seconds = (sum(s.duration for s in own) for own in (sentences, segments))
        if (
            len(sentences) > _LEAST_SHARE_OF_LABELS * len(segments)
            and seconds >= _LEAST_SHARE_OF_TIME * all_seconds
        ):
            corpus.problems.append(
                DsnError(
                    f"holds transcripts of whole utterances, such as {sentences[0].label[:40]!r}, "
                    "and not timed phones. Choose a tier of phones with --tier, or time the "
                    "phones first with `dsn-speech align`.",
                    path,
                    sentences[0].line,
                )
            )


def _is_sentence(segment: Segment, counts: Counter[str]) -> bool:
    """A class may have a name of two or three words, but then it comes again and again."""
    if segment.duration < 0.5:
        return False
    words = max(len(segment.label.split()), len(_UNSPACED.findall(segment.label)) // 2)
    return words >= 4 or (words >= 2 and counts[segment.label] <= 2)
