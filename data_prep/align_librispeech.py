"""Turn a LibriSpeech folder into a phone corpus, model-labelled by PocketSphinx.

pip install ".[pocketsphinx]"
python data_prep/align_librispeech.py LibriSpeech/train-clean-5 librispeech-phones/train
"""

import argparse
import sys
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.corpora.sphinx import align_librispeech


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("librispeech", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    try:
        aligned = dict(align_librispeech(args.librispeech, args.out))
    except DsnError as error:
        sys.exit(f"error: {error}")
    skipped = [name for name, done in aligned.items() if not done]
    print(f"aligned {len(aligned) - len(skipped)} recordings")
    if skipped:
        print(f"skipped {len(skipped)} with unknown words or no alignment: {' '.join(skipped)}")


if __name__ == "__main__":
    main()
