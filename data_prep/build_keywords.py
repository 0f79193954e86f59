"""Build what is shipped for keywords, for MFCCs and for the default encoder. About 20 minutes.

python data_prep/build_keywords.py DATA WORK

DATA holds librispeech-phones, common-voice and esc10. WORK gets 1 GB, and a later call reuses it.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from other_sound import INDEX, write_corpus

import dsn_speech
from dsn_speech.core.runtime import CPU
from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.frontends.feature_set import FeatureSet, compute_features
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.frontends.kinds import design_front_end
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.layer import Layer
from dsn_speech.tasks.clips.keywords import shipped
from dsn_speech.tasks.registry import load_model
from dsn_speech.training.inputs import passed_up

ENCODER = FeatureSettings(
    kind="encoder",
    hop_ms=20.0,
    normalise="live",
    encoder_layers=(6,),
    encoder_seconds=1.28,
    encoder_mfcc=False,
)
STRIDE = 4
COMPONENTS = 128
# One recording in so many is kept of each kind, in this order.
ONE_IN = {"sentence": 2, "sound": 1, "words": 3}


def principal_components(features: FeatureSet) -> Block:
    """A block that passes up those of the mean of every few frames.

    On the encoder, that found more keywords than the summary of blocks trained on phones.
    """
    width = features.rows.shape[1]
    rows = features.rows[: len(features.rows) // STRIDE * STRIDE].view(-1, STRIDE, width)
    means = torch.cat([part.float().mean(dim=1) for part in rows.split(4096)])
    _, directions = torch.linalg.eigh(torch.cov(means.T))
    weight = directions[:, -COMPONENTS:].repeat(STRIDE, 1) / STRIDE
    view = View(FEATURES, tuple(range(STRIDE)), means.mean(dim=0), torch.ones(width))
    layer = Layer(weight, torch.zeros(COMPONENTS))
    return Block((view,), "relu", (layer,), passes="outputs", stride=STRIDE)


def write(
    name: str,
    front_end: FrontEnd,
    blocks: tuple[Block, ...],
    phones: tuple[str, ...],
    features: FeatureSet,
    entries: Sequence[dict[str, Any]],
) -> None:
    parts = list(passed_up(blocks, features.by_example(), CPU))
    firsts = np.cumsum([0, *map(len, parts)])
    words = []
    spans = []
    for entry, first, part in zip(entries, firsts, parts, strict=False):
        for *times, word in entry["words"]:
            words.append(word)
            own = np.array(times) // (STRIDE * front_end.hop)
            spans.append(first + np.minimum(own, len(part) - 1))
    rows = torch.cat(parts)
    mean = rows.mean(dim=0)
    scale = (rows - mean).square().mean().rsqrt().expand_as(mean)
    running = int(firsts[sum(entry["kind"] != "words" for entry in entries)])
    whole = shipped.Shipped(
        front_end.settings,
        front_end.pretrained_digest,
        blocks,
        phones,
        mean,
        scale,
        shipped.pack_rows((rows - mean) * scale),
        running,
        " ".join(words),
        np.array(spans),
    )
    shipped.write_shipped(name, whole)
    minutes = STRIDE * front_end.hop / 60
    print(f"{name}: {running * minutes:.0f} of {len(rows) * minutes:.0f} minutes are running sound")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--parts", default=f"{shipped.ON_MFCCS},{shipped.ON_ENCODER}")
    args = parser.parse_args()
    corpus, run = args.work / "corpus", args.work / "blocks"
    if not (corpus / INDEX).exists():
        write_corpus(args.data, corpus)
    index = json.loads((corpus / INDEX).read_text())
    entries = [
        entry
        for kind, one_in in ONE_IN.items()
        for entry in [own for own in index if own["kind"] == kind][::one_in]
    ]
    by_path = {u.source.path: u for u in read_corpus(corpus, CorpusSettings()).utterances}
    utterances = [replace(by_path[corpus / entry["path"]], start=0.0) for entry in entries]

    if shipped.ON_MFCCS in args.parts:
        if not (run / "results.json").exists():
            dsn_speech.run(Path(__file__).with_name("keyword_base.toml"), corpus, run)
        base = load_model(run)
        features = compute_features(utterances, base.front_end)
        write(shipped.ON_MFCCS, base.front_end, base.network.blocks, base.labels, features, entries)
    if shipped.ON_ENCODER in args.parts:
        encoder = design_front_end(ENCODER)
        features = compute_features(utterances, encoder)
        write(shipped.ON_ENCODER, encoder, (principal_components(features),), (), features, entries)


if __name__ == "__main__":
    main()
