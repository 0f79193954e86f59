"""An English model on the TIMIT sample against PocketSphinx, and on altered copies of dev audio.

--peers takes "fast", "fast,slow" or "". --parts takes "steady", "timit" or both.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from measuring import data_root
from sphinx_phones import recognise

from dsn_speech.core.phone_sets import to_cmu
from dsn_speech.core.settings import AugmentSettings, CorpusSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.frontends.augmentation import perturb
from dsn_speech.tasks.scoring import edit_distance
from dsn_speech.workflows.classifier import Classifier, load
from dsn_speech.workflows.evaluate import evaluate

RATE = 16000
PAD = 5 * RATE
MP3 = {"bitrate_mode": "CONSTANT", "compression_level": 0.21}  # 128 kbit/s at 16 kHz.
# Name: (file name, rate, change, options for soundfile).
CHANGES: dict[str, tuple[str, int, Callable[[np.ndarray], np.ndarray], dict]] = {
    "44.1 kHz": ("a.wav", 44100, lambda x: soxr.resample(x, RATE, 44100), {}),
    "48 kHz": ("a.wav", 48000, lambda x: soxr.resample(x, RATE, 48000), {}),
    "stereo": ("a.wav", RATE, lambda x: np.stack([x, x], axis=1), {}),
    "float": ("a.wav", RATE, lambda x: x, {"subtype": "FLOAT"}),
    "FLAC": ("a.flac", RATE, lambda x: x, {}),
    "DC offset": ("a.wav", RATE, lambda x: x + 0.05, {}),
    "20 dB quieter": ("a.wav", RATE, lambda x: x / 10, {}),
    "5 s of zeros at each end": ("a.wav", RATE, lambda x: np.pad(x, PAD), {}),
    "5 s of near silence": (
        "a.wav",
        RATE,
        lambda x: np.pad(x, PAD) + np.random.default_rng(0).normal(0, 3e-5, len(x) + 2 * PAD),
        {},
    ),
    "MP3": ("a.mp3", RATE, lambda x: x, MP3),
    "8 kHz": ("a.wav", 8000, lambda x: soxr.resample(x, RATE, 8000), {}),
}
ROUGH = AugmentSettings(noise=0.7, noise_snr=(10, 30), echo=0.3, narrow_band=0.3, gain=0.5)


def phones(model: Classifier, audio: Path | np.ndarray, *, silence: bool = False) -> list[str]:
    return [
        s.label for s in model.classify(audio, RATE).segments or () if silence or s.label != "sil"
    ]


def rate_of(pairs: list[tuple[list[str], list[str]]]) -> str:
    return (
        f"{100 * sum(edit_distance(*pair) for pair in pairs) / sum(len(a) for a, _ in pairs):.1f}%"
    )


def steadiness(model: Classifier, data: Path) -> None:
    dev = read_corpus(data / "librispeech-phones/dev", CorpusSettings()).utterances
    audio = [soundfile.read(u.source.path, dtype="float32")[0] * 0.9 for u in dev]
    rough = (perturb(x, RATE, ROUGH, np.random.default_rng(n)) for n, x in enumerate(audio))
    for name, versions in (("dev", audio), ("perturbed dev", rough)):
        pairs = [
            ([s.label for s in u.segments], phones(model, x, silence=True))
            for u, x in zip(dev, versions, strict=True)
        ]
        print(f"phone error rate on {name}: {rate_of(pairs)}")
    with tempfile.TemporaryDirectory() as folder:

        def recognised(file: str, rate: int, change: Callable, options: dict) -> list[list[str]]:
            found = []
            for samples in audio[::4]:
                soundfile.write(Path(folder, file), change(samples), rate, **options)
                found.append(phones(model, Path(folder, file)))
            return found

        plain = recognised("a.wav", RATE, lambda x: x, {})
        for name, change in CHANGES.items():
            pairs = list(zip(plain, recognised(*change), strict=True))
            print(f"{name}: {rate_of(pairs)} of phones change")


def on_timit(model: Classifier, data: Path, peers: list[str]) -> None:
    results = evaluate(data / "timit-sample", model, progress=False)
    print(
        f"ours on the TIMIT sample: {results.phone_error_rate:.1f}%, "
        f"boundaries {results.boundaries}"
    )
    if results.calibration:
        print(f"calibration error {results.calibration['error']:.1f}%")
    utterances = read_corpus(data / "timit-sample", CorpusSettings()).utterances
    references = [[s.label for s in to_cmu(u.segments)] for u in utterances]
    for mode in peers:
        found = recognise((u.source.path for u in utterances), slow=mode == "slow")
        print(
            f"PocketSphinx, {mode}: {rate_of(list(zip(references, found, strict=True)))}",
            flush=True,
        )


def main() -> None:
    args = data_root(__doc__, model="english", peers="fast,slow", parts="steady,timit")
    model = load(args.model)
    if "steady" in args.parts:
        steadiness(model, args.data)
    if "timit" in args.parts:
        on_timit(model, args.data, args.peers.replace(",", " ").split())


if __name__ == "__main__":
    main()
