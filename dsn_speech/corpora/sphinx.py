"""Phone labels for LibriSpeech from PocketSphinx's forced aligner. They are model-labelled."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import require_outside, write_bytes, write_text
from dsn_speech.core.phone_sets import CMU, to_cmu
from dsn_speech.core.records import Segment, Source
from dsn_speech.formats import audio
from dsn_speech.formats.columns import write_phn
from dsn_speech.formats.kaldi import read_table

RATE = 16000
# PocketSphinx's frames are 410 samples long and 160 apart; a boundary lies between two centres.
_HOP = 160
_OFFSET = 125


def new_decoder(**options: Any) -> Any:
    try:
        from pocketsphinx import Decoder
    except ImportError:
        raise DsnError("this needs the pocketsphinx extra. Run: pip install pocketsphinx") from None
    return Decoder(samprate=RATE, loglevel="FATAL", **options)


def listen(decoder: Any, samples: np.ndarray) -> None:
    decoder.start_utt()
    decoder.process_raw((samples.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()


def cmu_or_silence(name: str) -> str:
    """PocketSphinx also names noises, such as +NSN+."""
    return name.lower() if name.lower() in CMU else "sil"


def align_words(decoder: Any, samples: np.ndarray, text: str) -> list[Segment] | None:
    """None if a word is not in the dictionary, or the words do not fit the audio."""
    try:
        decoder.set_align_text(text.lower())
        listen(decoder, samples)
        decoder.set_alignment()
        listen(decoder, samples)
    except RuntimeError:
        return None
    phones = [(p.start, cmu_or_silence(p.name)) for word in decoder.get_alignment() for p in word]
    times = [
        0.0,
        *((start * _HOP + _OFFSET) / RATE for start, _ in phones[1:]),
        len(samples) / RATE,
    ]
    segments = [Segment(times[i], times[i + 1], name) for i, (_, name) in enumerate(phones)]
    return list(to_cmu(segments))


def align_librispeech(folder: Path, out: Path) -> Iterator[tuple[str, bool]]:
    """Write out/SPEAKER/ID.flac and .phn. Yields each id, and whether it could be aligned."""
    require_outside(out, folder)
    transcripts = [path for path in audio.walk(folder) if path.name.endswith(".trans.txt")]
    if not transcripts:
        raise DsnError(
            "holds no *.trans.txt files. Give a LibriSpeech folder, such as dev-clean.", folder
        )
    decoder = new_decoder(bestpath=False)
    for transcript in transcripts:
        for name, (_, text) in read_table(transcript).items():
            source = transcript.with_name(f"{Path(name).name}.flac")
            target = out / source.name.split("-")[0] / source.name
            if not target.with_suffix(".phn").exists():
                if (
                    segments := align_words(decoder, audio.read_samples(Source(source), RATE), text)
                ) is None:
                    yield name, False
                    continue
                write_bytes(target, source.read_bytes())
                write_text(target.with_suffix(".phn"), write_phn(segments, RATE))
            yield name, True
