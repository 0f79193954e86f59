"""Sound that is none of the classes, for a clip model to learn to reject."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import OTHER_SPEECH, Source, Utterance
from dsn_speech.corpora.clips import clip_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats import audio

_EMBEDDED_CLIPS = (30, 300)
_MOST_BACKGROUND_CLIPS = 5000
_ONE_IN_DEV = 8


def background_clips(corpus: Corpus, folder: str) -> list[Utterance]:
    """Pieces of the embedded speech and the user's background, to learn as "none of these"."""
    counts = corpus.label_counts("train")
    length = max(1.0, float(np.median([u.end for u in corpus.utterances])))
    sources = [(DEMO, int(np.clip(max(counts.values()), *_EMBEDDED_CLIPS)))]
    if folder:
        sources.append((Path(folder), _MOST_BACKGROUND_CLIPS))
    clips = []
    for place, most in sources:
        pieces = list(_pieces(place, min(length, 3.0)))
        if not pieces:
            raise DsnError(
                "holds no audio. Give `background` a folder of recordings without the keywords.",
                place,
            )
        chosen = [pieces[i] for i in np.unique(np.linspace(0, len(pieces) - 1, most).astype(int))]
        for number, source in enumerate(chosen):
            split = "dev" if number >= len(chosen) - len(chosen) // _ONE_IN_DEV else "train"
            name = f"background/{source.path.name}#{source.start:g}"
            clips.append(clip_of(name, source, OTHER_SPEECH, split=split))
    return clips


def _pieces(folder: Path, seconds: float) -> Iterator[Source]:
    for path in filter(audio.is_audio, [folder] if folder.is_file() else audio.walk(folder)):
        duration = audio.probe(Source(path)).duration
        for number in range(max(1, int(duration / seconds))):
            yield Source(path, number * seconds, min((number + 1) * seconds, duration))
