"""A corpus of what a keyword model hears all day: sentences, single words and other sounds.

It is made from the training parts of librispeech-phones and common-voice, which our aligner
model-labels, and from esc10 without its last fold.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from made_up_sounds import RATE, made_up_sound

import dsn_speech
from dsn_speech.core.phone_sets import cmu_phone
from dsn_speech.core.records import SPOKEN_NOISE, Segment, Source
from dsn_speech.core.settings import AugmentSettings, CorpusSettings
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.formats.columns import write_phn
from dsn_speech.frontends.augmentation import draw_timing, loudness_of, perturb, room_noise

INDEX = "index.json"
_ROOMS = AugmentSettings(speed=0.1, echo=0.25, noise=0.4, narrow_band=0.08)
_SHARE_WITH_SOUNDS = 0.35
_SOUND_SNR = (5, 25)
_WORDS_A_SCENE = 8
_GAP_SECONDS = (0.7, 1.3)
_FADE_SECONDS = 0.015
_MADE_UP_SOUNDS = 150
_ONE_IN_HELD_OUT = 25


@dataclass(frozen=True)
class Piece:
    """`kind` is "sentence", "words" or "sound"."""

    kind: str
    speaker: str
    samples: np.ndarray
    phones: Sequence[Segment] = ()
    words: Sequence[Segment] = ()


def write_corpus(data: Path, out: Path) -> None:
    """Its index lists each recording's file, kind and timed words."""
    rng = np.random.default_rng(0)
    sounds = [read_samples(Source(p), RATE) for p in sorted(data.glob("esc10/*/[123]-*.opus"))]
    index = []
    splits: dict[str, str] = {}
    for number, clean in enumerate(_pieces(data, sounds, rng)):
        piece = _in_a_room(clean, sounds, rng)
        held_out = {1: "dev", 2: "test"}.get(len(splits) % _ONE_IN_HELD_OUT, "train")
        path = Path(splits.setdefault(piece.speaker, held_out), piece.speaker, f"{number}.wav")
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(out / path, 0.5 * piece.samples / (abs(piece.samples).max() + 1e-9), RATE)
        (out / path).with_suffix(".phn").write_text(write_phn(_with_pauses(piece), RATE))
        words = [[word.start, word.end, word.label.lower()] for word in piece.words]
        index.append({"path": str(path), "kind": piece.kind, "words": words})
    (out / INDEX).write_text(json.dumps(index))


def _pieces(data: Path, sounds: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[Piece]:
    cut: dict[str, list[Piece]] = defaultdict(list)
    for sentence in _sentences(data):
        yield sentence
        cut[sentence.speaker] += _said_alone(sentence)
    for words in cut.values():
        order = rng.permutation(len(words))
        for scene in np.array_split(order, max(1, len(order) // _WORDS_A_SCENE)):
            if len(scene):
                yield _in_a_row([words[number] for number in scene], rng)
    made_up = [made_up_sound(5, rng) for _ in range(_MADE_UP_SOUNDS)]
    for number, samples in enumerate([*sounds, *made_up]):
        yield Piece("sound", f"sounds-{number % 50}", samples)


def _sentences(data: Path) -> Iterator[Piece]:
    english = dsn_speech.load()
    texts = [
        (path, path.parent.name, path.with_suffix(".txt").read_text())
        for path in sorted(data.glob("librispeech-phones/train/*/*.ogg"))
    ]
    voices = read_corpus(data / "common-voice", CorpusSettings()).split("train")
    for path, speaker, text in texts + [(u.source.path, u.speaker, u.text) for u in voices]:
        samples = read_samples(Source(path), RATE)
        try:
            aligned = english.align_text(samples, text, RATE)
        except dsn_speech.DsnError:  # It does not say what its transcript does.
            continue
        segments = aligned.segments or ()
        if all(s.label != SPOKEN_NOISE for s in segments):
            phones = [replace(s, label=cmu_phone(s.label)) for s in segments]
            yield Piece("sentence", speaker, samples, phones, aligned.words)


def _said_alone(sentence: Piece) -> Iterator[Piece]:
    """The last word before each pause, which sounds most like one that is said by itself."""
    end = Segment(1e9, 1e9, "")
    for word, following in pairwise([*sentence.words, end]):
        if following.start - word.end > 0.12 and 0.25 < word.duration < 0.9:
            tail = 0.08
            samples = sentence.samples[round(word.start * RATE) : round((word.end + tail) * RATE)]
            time = np.arange(len(samples)) / RATE
            fade = np.clip(np.minimum(time / _FADE_SECONDS, time[::-1] / tail), 0, 1)
            inside = (s for s in sentence.phones if word.start < s.middle < word.end)
            phones = [s.shifted(-word.start) for s in inside]
            alone = [word.shifted(-word.start)]
            yield Piece("words", sentence.speaker, samples * fade, phones, alone)


def _in_a_row(words: Sequence[Piece], rng: np.random.Generator) -> Piece:
    """With pauses between them, in a room whose noise is 15 to 55 dB down."""
    parts = [np.zeros(RATE // 2)]
    phones: list[Segment] = []
    labels: list[Segment] = []
    for word in words:
        start = sum(map(len, parts)) / RATE
        phones += [s.shifted(start) for s in word.phones]
        labels += [s.shifted(start) for s in word.words]
        parts += [word.samples, np.zeros(round(rng.uniform(*_GAP_SECONDS) * RATE))]
    samples = np.concatenate(parts)
    level = loudness_of(samples, RATE) * 10 ** (-rng.uniform(15, 55) / 20)
    samples += level * room_noise(len(samples), rng)
    return Piece("words", words[0].speaker, samples.astype(np.float32), phones, labels)


def _in_a_room(piece: Piece, sounds: Sequence[np.ndarray], rng: np.random.Generator) -> Piece:
    seed = int(rng.integers(1 << 32))
    speed, _ = draw_timing(_ROOMS, np.random.default_rng(seed))
    samples = perturb(piece.samples, RATE, _ROOMS, np.random.default_rng(seed))
    if piece.phones and rng.random() < _SHARE_WITH_SOUNDS:
        is_made_up = rng.random() < 0.2
        sound = made_up_sound(5, rng) if is_made_up else sounds[int(rng.integers(len(sounds)))]
        level = loudness_of(samples, RATE) * 10 ** (-rng.uniform(*_SOUND_SNR) / 20)
        samples = samples + level / loudness_of(sound, RATE) * np.resize(sound, len(samples))

    def retimed(segments: Sequence[Segment]) -> list[Segment]:
        return [Segment(s.start / speed, s.end / speed, s.label) for s in segments]

    return replace(piece, samples=samples, phones=retimed(piece.phones), words=retimed(piece.words))


def _with_pauses(piece: Piece) -> list[Segment]:
    """All that is not a phone is silence."""
    duration = len(piece.samples) / RATE
    segments: list[Segment] = []
    reached = 0.0
    for phone in [*(s for s in piece.phones if s.label != "sil"), Segment(duration, duration, "")]:
        if phone.start - reached > 0.001:
            segments.append(Segment(reached, phone.start, "sil"))
            reached = phone.start
        if (end := min(phone.end, duration)) - reached > 0.001:
            segments.append(Segment(reached, end, phone.label))
            reached = end
    return segments
