"""PocketSphinx's phone recogniser, the peer: prints each recording's phones on a line.

python sphinx_phones.py [--slow] AUDIO...
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from pocketsphinx import get_model_path
from sphinx_peer import listen, new_decoder, samples_of

from dsn_speech.core.phone_sets import CMU


def cmu_or_silence(name: str) -> str:
    """PocketSphinx also names noises, such as +NSN+."""
    return name.lower() if name.lower() in CMU else "sil"


def recognise(paths: Iterable[Path], *, slow: bool = False) -> Iterator[list[str]]:
    """`slow` uses context-dependent phones. Runs of silence are merged, as in the references."""
    model = get_model_path("en-us/en-us-phone.lm.bin")
    decoder = new_decoder(
        allphone=model, lm=None, beam=1e-20, pbeam=1e-20, lw=2.0, allphone_ci=not slow
    )
    for path in paths:
        listen(decoder, samples_of(path))
        phones = [cmu_or_silence(segment.word) for segment in decoder.seg()]
        yield [p for name, run in groupby(phones) for p in (["sil"] if name == "sil" else run)]


if __name__ == "__main__":
    for found in recognise(
        (Path(a) for a in sys.argv[1:] if a != "--slow"), slow="--slow" in sys.argv
    ):
        print(*found)
