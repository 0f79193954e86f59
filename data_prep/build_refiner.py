"""Train the shipped boundary refiner on emodb, without its test speakers.

python data_prep/build_refiner.py DATA/emodb
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from torch import Tensor

from dsn_speech.core.records import Segment, Utterance
from dsn_speech.core.settings import AugmentSettings, CorpusSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import Waveform, read_samples
from dsn_speech.frontends.augmentation import draw_timing, perturb
from dsn_speech.frontends.fine_spectra import FINE
from dsn_speech.frontends.mel import Mel
from dsn_speech.networks.refiner import weight_shapes
from dsn_speech.tasks.phones.aligning.own_refiner import joined_examples
from dsn_speech.tasks.phones.aligning.refining import SHIPPED, Refiner
from dsn_speech.training.refiner import fit_weights, random_weights

CHANGES = AugmentSettings(copies=4, speed=0.15, noise=0.5, noise_snr=(20, 50), narrow_band=0.1)
STEPS = 1200
SPREAD = 0.03


def examples(
    utterances: Iterable[Utterance], refiner: Refiner
) -> Iterator[tuple[Tensor, list[Segment]]]:
    rate = FINE.sample_rate
    for number, u in enumerate(utterances):
        samples = read_samples(u.source, rate)
        yield refiner.spectra(Waveform(samples, rate)), list(u.segments)
        for copy in range(CHANGES.copies):
            speed, _ = draw_timing(CHANGES, np.random.default_rng([number, copy]))
            changed = perturb(samples, rate, CHANGES, np.random.default_rng([number, copy]))
            segments = [Segment(s.start / speed, s.end / speed, s.label) for s in u.segments]
            yield refiner.spectra(Waveform(changed, rate)), segments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emodb", type=Path)
    corpus = read_corpus(parser.parse_args().emodb, CorpusSettings())
    start = Refiner(Mel.design(FINE), random_weights(weight_shapes(FINE.mels, 0)), SPREAD)
    utterances = corpus.split("train") + corpus.split("dev")
    spectra, truth = joined_examples(start, examples(utterances, start))
    refiner = replace(start, weights=fit_weights(start.weights, spectra, truth, STEPS))
    SHIPPED.write_bytes(safetensors.numpy.save(refiner.pack()))
    print(f"wrote {SHIPPED}, from {len(truth.at) // (1 + CHANGES.copies)} boundaries")


if __name__ == "__main__":
    main()
