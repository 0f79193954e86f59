"""What `train` measures of a corpus, to choose its recipe."""

import math
from statistics import mode

from dsn_speech.corpora.corpus import Corpus

_RECORDINGS_ASKED = 50


def labelled_minutes(corpus: Corpus) -> float:
    return sum(u.labelled_seconds for u in corpus.utterances) / 60


def suitable_rate(corpus: Corpus) -> int:
    """16 kHz, or 8 kHz if most recordings have less than that."""
    some = corpus.utterances[:: math.ceil(len(corpus.utterances) / _RECORDINGS_ASKED)]
    commonest = mode(corpus.medium.extent(u.source).rate for u in some)
    return 16000 if commonest >= 16000 else 8000
