"""Phone errors on an encoder, for unseen speakers: beside a linear probe, a TDNN and MFCCs.

--parts takes any of timit and emodb, which use `train`, and librispeech, which has a recipe.
"""

import tempfile
from pathlib import Path

from measuring import data_root
from phone_peers import on_the_same_features, train_beside_its_peers
from small_corpora import timit_in_cmu_phones

from dsn_speech.workflows.recipes import load_recipe


def main() -> None:
    args = data_root(__doc__, parts="timit,emodb,librispeech")
    if "timit" in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            corpus = timit_in_cmu_phones(args.data / "timit-sample", Path(folder))
            train_beside_its_peers("TIMIT sample", corpus, corpus)
    if "emodb" in args.parts:
        train_beside_its_peers("emodb", args.data / "emodb", args.data / "emodb")
    if "librispeech" in args.parts:
        corpus = args.data / "librispeech-phones"
        on_the_same_features("librispeech", load_recipe("librispeech-encoder"), corpus, corpus)


if __name__ == "__main__":
    main()
