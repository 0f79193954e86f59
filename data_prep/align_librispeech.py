"""Turn a LibriSpeech folder into a corpus of timed phones, model-labelled by the English model.

Training does not need this: it reads LibriSpeech as it is. Timed labels add the frame metrics.

python data_prep/align_librispeech.py LibriSpeech/train-clean-5 librispeech-phones/train
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import dsn_speech
from dsn_speech.core.files import require_outside, write_bytes, write_text
from dsn_speech.core.phone_sets import cmu_phone
from dsn_speech.core.records import SPOKEN_NOISE
from dsn_speech.formats.columns import write_phn

RATE = 16000


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("librispeech", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    try:
        require_outside(args.out, args.librispeech)
        aligned = dsn_speech.align(args.librispeech)
    except dsn_speech.DsnError as error:
        sys.exit(f"error: {error}")
    for prediction in aligned.predictions:
        source = Path(prediction.file)
        target = args.out / source.name.split("-")[0] / source.name
        known = (s for s in prediction.segments or () if s.label != SPOKEN_NOISE)
        phones = [replace(s, label=cmu_phone(s.label)) for s in known]
        if not target.with_suffix(".phn").exists():
            write_bytes(target, source.read_bytes())
            write_text(target.with_suffix(".phn"), write_phn(phones, RATE))
    print(f"aligned {len(aligned.predictions)} recordings, and skipped {len(aligned.errors)}")


if __name__ == "__main__":
    main()
