"""An exported model against torch: its posteriors, and a whole process's time to a first answer."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
from measuring import best_seconds, command, data_root, seconds_and_megabytes

import dsn_speech
from dsn_speech.core.records import Source
from dsn_speech.formats.audio import read_samples
from dsn_speech.workflows.export import in_float32

SECONDS = (0.3, 3, 30, 300)
CLIP_SECONDS = 1
ANSWER = """
import sys, wave
import numpy as np, onnxruntime
with wave.open(sys.argv[2]) as file:
    samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
print(onnxruntime.InferenceSession(sys.argv[1]).run(None, {"samples": samples})[0].argmax(axis=1))
"""


def speech(data: Path, rate: int) -> np.ndarray:
    """Wake phrases and test sentences in turn, less the first second, which is mostly silence."""
    phrases = sorted(data.glob("wake-words/*/*.opus"), key=lambda path: path.name, reverse=True)
    sentences = sorted((data / "librispeech-phones/test").rglob("*.ogg"))
    parts = []
    for paths in zip(phrases, sentences, strict=False):
        parts += [read_samples(Source(path), rate) for path in paths]
        if sum(map(len, parts)) >= (1 + max(SECONDS)) * rate:
            return np.concatenate(parts)[rate:]
    sys.exit(f"{data} has too little speech in wake-words and librispeech-phones/test.")


def measure(model: str, data: Path, folder: Path) -> None:
    exported = dsn_speech.export(model, folder / "model.onnx", overwrite=True)
    print(f"{model}: {exported.stat().st_size / 1e6:.1f} MB")

    session = onnxruntime.InferenceSession(exported)
    rate = int(session.get_modelmeta().custom_metadata_map["rate"])
    samples = speech(data, rate)
    classifier = in_float32(dsn_speech.load(model, device="cpu"))
    for seconds in SECONDS:
        part = samples[: round(seconds * rate)]
        (found,) = session.run(None, {"samples": part})
        difference = abs(found - classifier.posteriors(part, rate)).max()
        print(f"  {seconds} s: posteriors differ by at most {difference:.6f}")

    clip = folder / "clip.wav"
    answer = [sys.executable, "-c", ANSWER, exported, clip]
    classify = [sys.executable, "-m", "dsn_speech", "classify", clip, "--model", model]
    soundfile.write(clip, samples[: CLIP_SECONDS * rate], rate, "PCM_16")
    onnx, torch = best_seconds([command(*answer), command(*classify)])
    print(f"  first answer: {onnx:.2f} s, classify {torch:.2f} s = {torch / onnx:.1f}x sooner")

    soundfile.write(clip, samples[: max(SECONDS) * rate], rate, "PCM_16")
    seconds, peak = seconds_and_megabytes(answer)
    print(f"  {max(SECONDS)} s in one call: {seconds:.1f} s, peak {peak:.0f} MB")


def main() -> None:
    args = data_root(__doc__, model="english")
    with tempfile.TemporaryDirectory() as folder:
        for model in dict.fromkeys(["english", args.model]):
            measure(model, args.data, Path(folder))


if __name__ == "__main__":
    main()
