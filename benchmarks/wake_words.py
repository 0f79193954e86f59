"""Wake phrases from twenty clips each: recall, false alarms, and `listen` beside a search.

DATA must also hold festvox-ru's voice folder, as festvox-ru. Of each phrase's recordings, the
first twenty are trained on, the next forty are dev, and the rest are test.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

import numpy as np
import psutil
from measuring import data_root

import dsn_speech
from dsn_speech.core.records import Segment, Source
from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.frontends.augmentation import loudness_of
from dsn_speech.frontends.mel import plain_log_mel
from dsn_speech.tasks.clips.speech_finder import find_speech

RATE = 16000
TAKES = {"train": slice(20), "dev": slice(20, 60), "test": slice(60, None)}
NOISE_DB = 10
CHUNKS = (160, 1024, 16001)
LISTENED_MINUTES = 5


def recordings(data: Path, split: str) -> list[Path]:
    phrases = sorted(path for path in (data / "wake-words").iterdir() if path.is_dir())
    return [path for phrase in phrases for path in sorted(phrase.glob("*.opus"))[TAKES[split]]]


def sounds(data: Path, split: str) -> list[Path]:
    """The shipped sound has folds 1 to 3."""
    return sorted(data.glob(f"esc10/*/{4 if split == 'test' else 3}-*.opus"))


def other_sound(data: Path, split: str) -> list[Path]:
    held_out = ("dev", "test") if split == "test" else ("dev",)
    voices = read_corpus(data / "common-voice", CorpusSettings())
    paths = [u.source.path for name in held_out for u in voices.split(name)]
    paths += [path for name in held_out for path in data.glob(f"librispeech-phones/{name}/*/*.ogg")]
    russian = sorted(data.glob("festvox-ru/wav/*.wav"))
    return paths + (sounds(data, split) + russian if split == "test" else [])


def in_a_row(
    paths: Sequence[Path], noises: Sequence[Path] = ()
) -> tuple[np.ndarray, list[Segment]]:
    """The recordings end to end, and where each one's speech lies."""
    rng = np.random.default_rng(0)
    spectra = plain_log_mel(FeatureSettings())
    parts: list[np.ndarray] = []
    spoken = []
    for number in rng.permutation(len(paths)):
        samples = read_samples(Source(paths[number]), RATE)
        speech = find_speech(spectra([samples]).numpy(), spectra.hop)
        at = sum(map(len, parts)) / RATE
        spoken.append(Segment(at + speech[0][0], at + speech[-1][1], paths[number].parent.name))
        if noises:
            noise = read_samples(Source(noises[int(rng.integers(len(noises)))]), RATE)
            loudest = int(np.argmax(abs(noise)))  # Many of the sounds are short, in silence.
            noise = np.roll(noise, len(samples) // 2 - loudest)[: len(samples)]
            level = loudness_of(samples, RATE) * 10 ** (-NOISE_DB / 20)
            samples = samples + np.float32(level / loudness_of(noise, RATE)) * noise
        parts.append(samples)
    return np.concatenate(parts), spoken


def is_same(a: Segment, b: Segment) -> bool:
    return a.label == b.label and a.start < b.end and b.start < a.end


def recall(model: dsn_speech.Classifier, samples: np.ndarray, spoken: Sequence[Segment]) -> str:
    found = model.classify(samples, RATE, find=True).segments or ()
    hits = sum(any(is_same(event, word) for event in found) for word in spoken)
    return f"{hits / len(spoken):.1%} of {len(spoken)}, and {len(found) - hits} other events"


def false_alarms(model: dsn_speech.Classifier, paths: Sequence[Path]) -> str:
    count = 0
    hours = 0.0
    for prediction in model.classify_files(paths, find=True):
        assert not isinstance(prediction, dsn_speech.DsnError), prediction
        count += len(prediction.segments or ())
        hours += prediction.duration / 3600
    return f"{count} in {60 * hours:.0f} minutes, or {count / hours:.1f} an hour"


def live(model: dsn_speech.Classifier, samples: np.ndarray, spoken: Sequence[Segment]) -> None:
    """A delay is the sound that had been given when an event came, past the word's end."""
    searched = model.classify(samples, RATE, find=True).segments or ()
    for size in CHUNKS:
        stream = model.stream(RATE)
        given_at: dict[Segment, int] = {}
        for start in range(0, len(samples), size):
            given_at |= dict.fromkeys(stream.feed(samples[start : start + size]), start + size)
        given_at |= dict.fromkeys(stream.finish(), len(samples))
        same = sum(any(is_same(a, b) and a.end == b.end for a in given_at) for b in searched)
        print(f"chunks of {size}: {same} the same, of {len(searched)} and {len(given_at)} live")
        if size == min(CHUNKS):
            delays = [
                at / RATE - word.end
                for event, at in given_at.items()
                for word in spoken
                if is_same(event, word)
            ]
            print(f"delay: median {np.median(delays):.2f} s, longest {max(delays):.2f} s")


def listening_costs(model: Path, samples: np.ndarray) -> str:
    """Of the command, after its first minute of sound. The pipe is kept full."""
    words = [sys.executable, "-m", "dsn_speech", "listen", "-", "--rate", RATE, "--model", model]
    pcm = (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()
    minute = 2 * 60 * RATE
    with psutil.Popen(list(map(str, words)), stdin=PIPE, stdout=DEVNULL) as process:
        marks = []
        for part in (pcm[:minute], pcm[minute:]):
            process.stdin.write(part)
            marks.append((sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6))
    (cpu_before, memory_before), (cpu, memory) = marks
    share = (cpu - cpu_before) / (len(samples) / RATE - 60)
    return f"{share:.1%} of a core; {memory_before:.0f} MB after a minute, {memory:.0f} at the end"


def main() -> None:
    args = data_root(__doc__, split="test", encoders="auto,none", parts="search,listen")
    clean, spoken = in_a_row(recordings(args.data, args.split))
    noisy, _ = in_a_row(recordings(args.data, args.split), sounds(args.data, args.split))
    for encoder in args.encoders.split(","):
        with tempfile.TemporaryDirectory() as folder:
            for path in recordings(args.data, "train"):
                Path(folder, "clips", path.parent.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, Path(folder, "clips", path.parent.name))
            began = time.perf_counter()
            run = dsn_speech.train(
                Path(folder, "clips"), Path(folder, "run"), encoder=encoder, progress=False
            )
            print(f"{run.name} on {run.front_end}, in {time.perf_counter() - began:.0f} s")
            if "search" in args.parts:
                print(f"by its own results, {run.search}")
                print(f"recall: {recall(run.model, clean, spoken)}")
                print(f"with noise at {NOISE_DB} dB: {recall(run.model, noisy, spoken)}")
                alarms = false_alarms(run.model, other_sound(args.data, args.split))
                print(f"false alarms: {alarms}", flush=True)
            if "listen" in args.parts:
                some = clean[: LISTENED_MINUTES * 60 * RATE]
                live(run.model, some, spoken)
                print(f"listen: {listening_costs(run.folder, some)}", flush=True)


if __name__ == "__main__":
    main()
