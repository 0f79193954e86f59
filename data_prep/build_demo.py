"""Rebuild the embedded corpus from Debian's festvox-ru.

apt-get download festvox-ru && dpkg -x festvox-ru_*.deb festvox-ru
python data_prep/build_demo.py festvox-ru dsn_speech/data/demo
"""

import argparse
from pathlib import Path

import soundfile

from dsn_speech.core.files import write_text
from dsn_speech.core.records import Source
from dsn_speech.formats.audio import read_samples
from dsn_speech.formats.columns import write_phn
from dsn_speech.formats.htk import read_lab

RATE = 16000
SECONDS = 360
NOTICE = """This folder is a MODIFIED extract of the Russian voice msu_ru_nsh_clunits, from Debian's
package festvox-ru. It is one Russian speaker, split by utterance.

Modifications: only the first six minutes are kept, the audio is re-encoded as Opus, and the
voice's phone labels are rewritten from Festival's format to .phn files.

The voice's copyright notice follows.

"""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("package", type=Path, help="the unpacked festvox-ru package")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    seconds = 0.0
    for number, wav in enumerate(sorted(args.package.rglob("wav/*.wav")), start=1):
        split = {0: "test", 4: "dev"}.get(number % 8, "train")
        stem = args.out / split / "nsh" / wav.stem
        samples = read_samples(Source(wav), RATE)
        write_text(
            stem.with_suffix(".phn"),
            write_phn(read_lab(wav.parents[1] / "lab" / f"{wav.stem}.lab"), RATE),
        )
        soundfile.write(
            stem.with_suffix(".opus"), samples, RATE, "OPUS", format="OGG", compression_level=0.89
        )
        if (seconds := seconds + len(samples) / RATE) >= SECONDS:
            break
    debian = (args.package / "usr/share/doc/festvox-ru/copyright").read_text(encoding="utf-8")
    write_text(args.out / "NOTICE", NOTICE + debian.split("\nFiles: debian/")[0])


if __name__ == "__main__":
    main()
