"""Small corpora that the benchmarks cut from larger ones."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from dsn_speech.core.phone_sets import to_cmu
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.columns import write_phn

# A woman and a man in each. The other eight speakers train.
TIMIT_HELD_OUT = {"ftlg0": "dev", "mbma1": "dev", "fbcg1": "test", "madd0": "test"}


def timit_in_cmu_phones(sample: Path, folder: Path) -> Path:
    """The reader leaves out the two SA sentences, which every speaker says."""
    for u in read_corpus(sample, CorpusSettings()).utterances:
        own = folder / TIMIT_HELD_OUT.get(u.speaker, "train") / u.speaker
        own.mkdir(parents=True, exist_ok=True)
        copy = Path(shutil.copy(u.source.path, own))
        copy.with_suffix(".phn").write_text(write_phn(to_cmu(u.segments), 16000))
    return folder


def festival_labels(wav: Path) -> Path:
    return wav.parents[1] / "lab" / f"{wav.stem}.lab"


def first_minutes(wavs: Sequence[Path], minutes: float) -> Sequence[Path]:
    elapsed = np.cumsum([soundfile.info(wav).duration for wav in wavs])
    return wavs[: int(np.searchsorted(elapsed, 60 * minutes)) + 1]


def held_out_of(wavs: Sequence[Path], split: str) -> Sequence[Path]:
    """The last 40 recordings for test, and the 40 before them for dev."""
    return wavs[-40:] if split == "test" else wavs[-80:-40]


def with_festival_labels(wavs: Sequence[Path], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for wav in wavs:
        shutil.copy(wav, folder)
        shutil.copy(festival_labels(wav), folder)
    return folder
