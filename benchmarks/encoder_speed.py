"""The encoder on the test sentences: its speed beside `transformers`, and what changes its phones.

--model is a run folder of recipe librispeech-encoder. --parts takes speed, steadiness or both.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
from measuring import best_seconds, data_root

from dsn_speech import load
from dsn_speech.core.features import computed
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.encoder.hub import DEFAULT_ENCODER
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.tasks.scoring import edit_distance
from dsn_speech.workflows.classifier import Classifier

RATE = 16000
PRECISIONS = ("float32", "bfloat16", "int8")


def with_precision(classifier: Classifier, precision: Any) -> Classifier:
    model = classifier.trained
    settings = replace(model.front_end.settings, encoder_precision=precision)
    return Classifier(replace(model, front_end=replace(model.front_end, settings=settings)))


def encode(front_end: FrontEnd, sentences: Sequence[np.ndarray]) -> None:
    for _ in computed(front_end.analyse(Waveform(own, RATE)).features for own in sentences):
        pass


def by_transformers(sentences: Sequence[np.ndarray], dtype: torch.dtype) -> Callable[[], None]:
    """As its manual shows: each sentence is padded to 30 s, and goes through every layer."""
    from transformers import WhisperFeatureExtractor, WhisperModel

    extract = WhisperFeatureExtractor.from_pretrained(DEFAULT_ENCODER)
    encoder = WhisperModel.from_pretrained(DEFAULT_ENCODER, dtype=dtype).encoder

    @torch.inference_mode()
    def run() -> None:
        for samples in sentences:
            spectrum = extract(samples, sampling_rate=RATE, return_tensors="pt").input_features
            encoder(spectrum.to(dtype))

    return run


def speed(classifier: Classifier, sentences: Sequence[np.ndarray]) -> None:
    jobs = {
        f"transformers, {name}": by_transformers(sentences, getattr(torch, name))
        for name in PRECISIONS[:2]
    }
    for name in PRECISIONS:
        front_end = with_precision(classifier, name).trained.front_end
        jobs[f"{front_end.name}, {name}"] = partial(encode, front_end, sentences)
    audio = sum(map(len, sentences)) / RATE
    times = best_seconds(list(jobs.values()), rounds=1)
    for name, seconds in zip(jobs, times, strict=True):
        print(
            f"{name}: {seconds:.1f} s, {audio / seconds:.0f}x real time, "
            f"{times[0] / seconds:.1f}x transformers in float32",
            flush=True,
        )


def steadiness(classifier: Classifier, sentences: Sequence[np.ndarray]) -> None:
    def phones(model: Classifier, audio: Sequence[np.ndarray], rate: int = RATE) -> list[list[str]]:
        return [[s.label for s in model.classify(own, rate).segments or ()] for own in audio]

    exact = with_precision(classifier, "float32")
    reference = phones(exact, sentences)
    changes = {name: phones(with_precision(classifier, name), sentences) for name in PRECISIONS[1:]}
    changes["30 dB quieter"] = phones(exact, [own / 31.6 for own in sentences])
    resampled = [soxr.resample(own, RATE, 44100) for own in sentences]
    changes["at 44.1 kHz"] = phones(exact, resampled, 44100)
    changes["3 s of zeros at each end"] = phones(exact, [np.pad(x, 3 * RATE) for x in sentences])
    for name, said in changes.items():
        edits = sum(map(edit_distance, reference, said))
        print(f"{name}: {edits / sum(map(len, reference)):.2%} of the phones change", flush=True)


def main() -> None:
    args = data_root(__doc__, model="runs/librispeech-encoder", parts="speed,steadiness")
    paths = sorted(Path(args.data, "librispeech-phones/test").rglob("*.ogg"))
    sentences = [soundfile.read(path, dtype="float32")[0] for path in paths]
    classifier = load(args.model, device="cpu")
    if "speed" in args.parts:
        speed(classifier, sentences)
    if "steadiness" in args.parts:
        steadiness(classifier, sentences)


if __name__ == "__main__":
    main()
