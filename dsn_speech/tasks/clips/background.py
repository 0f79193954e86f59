"""Sound that is none of the classes, for a clip model to learn to reject."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import OTHER_SPEECH, Source, Utterance
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.clips import clip_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio

# Each source has about as many clips as the largest class. Many more would swamp the classes.
_EMBEDDED_CLIPS = (30, 300)
_USERS_CLIPS = (30, 5000)
_ONE_IN_DEV = 8


def background_clips(corpus: Corpus, settings: CorpusSettings) -> list[Utterance]:
    """Pieces of the user's background and, if the classes are words, of the embedded speech."""
    largest = max(corpus.label_counts("train").values())
    seconds = float(np.clip(np.median([u.end for u in corpus.utterances]), 1.0, 3.0))
    sources = [] if settings.classes == "other" else [(str(DEMO), _EMBEDDED_CLIPS)]
    if settings.background:
        sources.append((settings.background, _USERS_CLIPS))
    clips = []
    for place, limits in sources:
        pieces = pieces_of(place, seconds, int(np.clip(largest, *limits)))
        first_in_dev = len(pieces) - len(pieces) // _ONE_IN_DEV
        for number, piece in enumerate(pieces):
            clips.append(replace(piece, split="dev" if number >= first_in_dev else "train"))
    return clips


def pieces_of(place: str, seconds: float, most: int) -> list[Utterance]:
    """Evenly spread clips of other speech, from a recording or a folder of them."""
    pieces = list(_pieces(Path(place), seconds))
    if not pieces:
        raise DsnError(
            "holds no audio. Give `background` a folder of recordings without the keywords.",
            Path(place),
        )
    chosen = (pieces[i] for i in np.unique(np.linspace(0, len(pieces) - 1, most).astype(int)))
    return [clip_of(f"background/{s.path.name}#{s.start:g}", s, OTHER_SPEECH) for s in chosen]


def _pieces(folder: Path, seconds: float) -> Iterator[Source]:
    for path in filter(audio.is_audio, [folder] if folder.is_file() else audio.walk(folder)):
        duration = audio.probe(Source(path)).duration
        for number in range(max(1, int(duration / seconds))):
            yield Source(path, number * seconds, min((number + 1) * seconds, duration))
