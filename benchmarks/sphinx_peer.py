"""Running PocketSphinx. As a program, its aligner: prints each recording's words and phones.

python sphinx_peer.py [--words] AUDIO...
"""

import re
import sys
from pathlib import Path
from typing import Any

import soundfile
from pocketsphinx import Decoder

# Its frames are 410 samples long and 160 apart, and a boundary lies between two centres.
OFFSET = 125 / 16000


def new_decoder(**options: Any) -> Any:
    return Decoder(samprate=16000, loglevel="FATAL", **options)


def samples_of(path: Path) -> bytes:
    return bytes(soundfile.read(path, dtype="int16")[0].tobytes())


def listen(decoder: Any, samples: bytes) -> None:
    decoder.start_utt()
    decoder.process_raw(samples, full_utt=True)
    decoder.end_utt()


def words_beside(path: Path) -> list[str]:
    return re.findall(r"[a-z][a-z']*", path.with_suffix(".txt").read_text().lower())


def align(decoder: Any, path: Path, *, phones: bool = True) -> list[tuple[str, float, float]]:
    """Each word and its times, or none if a word is unknown. Only a second pass gives `phones`."""
    samples = samples_of(path)
    try:
        decoder.set_align_text(" ".join(words_beside(path)))
        listen(decoder, samples)
        frames = [(s.word, s.start_frame, s.end_frame + 1) for s in decoder.seg() or ()]
        if phones:
            decoder.set_alignment()
            listen(decoder, samples)
            frames = [(w.name, w.start, w.start + w.duration) for w in decoder.get_alignment()]
    except RuntimeError:
        return []
    return [(w, a / 100 + OFFSET, b / 100 + OFFSET) for w, a, b in frames if w[0].isalpha()]


if __name__ == "__main__":
    aligner = new_decoder(bestpath=False, lm=None)
    for name in sys.argv[1:]:
        if name != "--words":
            print(align(aligner, Path(name), phones="--words" not in sys.argv))
