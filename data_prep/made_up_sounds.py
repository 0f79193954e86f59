"""Tones, sweeps, music and noise: sound with no speech in it, which no corpus of ours has."""

import numpy as np

from dsn_speech.frontends.augmentation import room_noise

RATE = 16000


def made_up_sound(seconds: float, rng: np.random.Generator) -> np.ndarray:
    """One of the kinds, over a faint room or over digital silence."""
    kinds = (_beeps, _music, _music, _bursts)
    sound = kinds[rng.integers(len(kinds))](round(seconds * RATE), rng)
    sound /= abs(sound).max() + 1e-9
    if rng.random() < 0.7:
        sound += 10 ** (-rng.uniform(25, 70) / 20) * room_noise(len(sound), rng)
    return (0.3 * sound).astype(np.float32)


def _note(hertz: np.ndarray, partials: int, rng: np.random.Generator) -> np.ndarray:
    """`hertz` is the pitch at each sample."""
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    slope = rng.uniform(0.3, 2)
    audible = [n for n in range(1, partials + 1) if n == 1 or n * hertz.max() < 0.45 * RATE]
    return np.sum([rng.uniform(0.2, 1) * n**-slope * np.sin(n * phase) for n in audible], axis=0)


def _beeps(length: int, rng: np.random.Generator) -> np.ndarray:
    sound = np.zeros(length)
    start = 0
    while (start := start + round(rng.uniform(0.05, 1.2) * RATE)) < length:
        size = min(round(np.exp(rng.uniform(np.log(0.004), np.log(1.5))) * RATE), length - start)
        first = np.exp(rng.uniform(np.log(80), np.log(3500)))
        last = first * (1 if rng.random() < 0.6 else rng.uniform(0.4, 2))
        partials = int(rng.choice([1, 1, 3, 20]))
        sound[start : start + size] = _note(np.geomspace(first, last, size), partials, rng)
        start += size
    return sound


def _music(length: int, rng: np.random.Generator) -> np.ndarray:
    sound = np.zeros(length)
    beat = rng.uniform(0.12, 0.6)
    for _ in range(rng.integers(1, 5)):
        root = 55 * 2 ** rng.uniform(0.5, 4)
        decay, vibrato, partials = rng.uniform(0, 8), rng.uniform(0, 0.015), rng.integers(1, 16)
        start = 0
        while start < length:
            size = min(round(beat * rng.choice([1, 1, 2, 4]) * RATE), length - start)
            time = np.arange(size) / RATE
            pitch = root * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 11, 12]) / 12)
            note = _note(pitch * (1 + vibrato * np.sin(35 * time)), int(partials), rng)
            sound[start : start + size] += note * np.exp(-decay * time) * np.minimum(time / 0.01, 1)
            start += size
    if rng.random() < 0.5:
        drum = np.exp(-rng.uniform(15, 60) * (np.arange(length) / RATE % (2 * beat)))
        sound += drum * room_noise(length, rng)
    return sound


def _bursts(length: int, rng: np.random.Generator) -> np.ndarray:
    edges = np.sort(rng.integers(length, size=rng.integers(1, 14)))
    parts = np.split(np.zeros(length), edges)
    return np.concatenate([10 ** rng.uniform(-3, 0) * room_noise(len(p), rng) for p in parts])
