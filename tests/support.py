"""Small made-up corpora, whose phones are chords, and other things that tests share."""

from pathlib import Path

import numpy as np
import parselmouth
import pympi
import pytest
import soundfile
from parselmouth.praat import call

from dsn_speech.core.records import Segment, Source
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.formats.columns import write_phn
from dsn_speech.formats.textgrid import TextGrid, interval_tier, write_textgrid

ROOT = Path(__file__).parents[1]
RATE = 16000
CHORDS = {"a": (700, 1200), "i": (300, 2300), "S": (2800, 3300), "s": (3600, 5200), "ʊ": (400, 900)}
WORDS = {"up": "aiS", "down": "Sia", "go": "ʊsʊ"}
SMALL_VALUES = {
    "model.width": 32,
    "model.blocks": 2,
    "model.epochs": 3,
    "model.precision": "float32",
}
SMALL = [f"{key}={value}" for key, value in SMALL_VALUES.items()]


def shared(name, kind="data"):
    path = ROOT.parent / "shared" / kind / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{kind}/{name}, which is not part of this repository")
    return path


def read(root, **settings):
    return read_corpus(root, CorpusSettings(**settings))


def prepared(root, settings=None, **values):
    settings = settings or CorpusSettings(**values)
    corpus = read_corpus(root, settings)
    corpus.raise_first_problem()
    return corpus.with_splits(settings, guard=1.0)


def write_grid(path, tiers, end, start=0):
    """`tiers` maps names to segments."""
    own = tuple(interval_tier(name, segments, start, end) for name, segments in tiers.items())
    path.write_text(write_textgrid(TextGrid(start, end, own)), encoding="utf-8")


def praat_tiers(path):
    """Each tier's labelled (start, end, text), as Praat itself reads them."""
    grid = parselmouth.read(str(path))
    questions = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    tiers = {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        numbers = range(1, call(grid, "Get number of intervals", tier) + 1)
        intervals = [tuple(call(grid, ask, tier, n) for ask in questions) for n in numbers]
        tiers[call(grid, "Get tier name", tier)] = [own for own in intervals if own[2]]
    return tiers


def shifted(segments, seconds):
    return [Segment(s.start + seconds, s.end + seconds, s.label) for s in segments]


def speak(labels, rng):
    """Samples and segments. Durations are whole samples, and rarely whole frames."""
    parts, segments, reached = [], [], 0
    for label in labels:
        size = int(rng.integers(1300, 2400)) * (2 if label == "sil" else 1)
        time = np.arange(size) / RATE
        chord = sum(
            np.sin(2 * np.pi * hz * rng.uniform(0.97, 1.03) * time) for hz in CHORDS.get(label, ())
        )
        parts.append(0.2 * chord + rng.normal(0, 0.001, size))
        segments.append(Segment(reached / RATE, (reached + size) / RATE, label))
        reached += size
    return np.concatenate(parts).astype(np.float32), segments


def sentence(rng, words=3):
    labels = ["sil"]
    for _ in range(words):
        labels += [*map(str, rng.permutation(list(CHORDS))), "sil"]
    return speak(labels, rng)


def write_audio(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_labels(path, segments):
    if path.suffix == ".eaf":
        eaf = pympi.Eaf()
        eaf.add_tier("phones")
        for s in segments:
            eaf.add_annotation("phones", round(1000 * s.start), round(1000 * s.end), s.label)
        path.unlink(missing_ok=True)  # pympi would keep a backup.
        eaf.to_file(path)
        return
    end = segments[-1].end
    text = {
        ".phn": lambda: write_phn(segments, RATE),
        ".txt": lambda: "".join(f"{s.start:.6f}\t{s.end:.6f}\t{s.label}\n" for s in segments),
        ".lab": lambda: "".join(
            f"{round(s.start * 1e7)} {round(s.end * 1e7)} {s.label}\n" for s in segments
        ),
        ".TextGrid": lambda: write_textgrid(
            TextGrid(0, end, (interval_tier("phones", segments, 0, end),))
        ),
    }[path.suffix]()
    path.write_text(text, encoding="utf-8")


def phone_corpus(root, suffix=".phn", speakers=5, each=4, splits=(), seed=0):
    rng = np.random.default_rng(seed)
    for speaker in range(speakers):
        for number in range(each):
            samples, segments = sentence(rng)
            folder = root / splits[speaker] if splits else root
            wav = write_audio(folder / f"spk{speaker}" / f"u{number}.wav", samples)
            write_labels(wav.with_suffix(suffix), segments)
    return root


def phone_string_corpus(root):
    """With each recording's phones and pauses in a .txt file, and no times."""
    for path in phone_corpus(root).rglob("*.phn"):
        path.with_suffix(".txt").write_bytes(b" ".join(path.read_bytes().split()[2::3]))
        path.unlink()
    return root


def word_clip(word, rng, seconds=1.0):
    samples, _ = speak(WORDS[word], rng)
    clip = rng.normal(0, 0.001, round(seconds * RATE)).astype(np.float32)
    start = int(rng.integers(len(clip) - len(samples)))
    clip[start : start + len(samples)] += samples
    return clip


def clip_corpus(root, each=12):
    rng = np.random.default_rng(0)
    for word in WORDS:
        for number in range(each):
            write_audio(
                root / word / f"{word}_p{number % 4}_{number}.wav",
                word_clip(word, rng, rng.uniform(0.8, 1.4)),
            )
    return root


def in_a_row(keywords, each=4):
    """Unheard takes of the `keywords` fixture's phrases end to end, and where each take lies."""
    parts, takes, reached = [], [], 0
    for number in range(each):
        for phrase, paths in keywords.unheard.items():
            parts.append(read_samples(Source(paths[number]), RATE))
            takes.append(Segment(reached / RATE, (reached + len(parts[-1])) / RATE, phrase))
            reached += len(parts[-1])
    return np.concatenate(parts), takes


def sets(*changes):
    return [word for change in changes for word in ("--set", change)]
