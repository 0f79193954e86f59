"""Perturbed copies of a recording: other speeds, voices, rooms, microphones and gains."""

from functools import cache
from typing import Any

import numpy as np
import soxr

from dsn_speech.core.records import Source
from dsn_speech.core.settings import AugmentSettings
from dsn_speech.corpora.reading import DEMO
from dsn_speech.formats.audio import read_samples

_NOISE_SAMPLES = 1 << 19
_NOISE_SLOPES = (0.0, 0.5, 1.0, 1.5, 2.0)
_QUIETEST_GAIN_DB = -30.0
_LONGEST_ECHO_SECONDS = 0.5
_VOICE_SHIFT = 0.7
_TALK_DB = (-10.0, 3.0)
_TALK_RECORDINGS = 8


def draw_timing(settings: AugmentSettings, rng: np.random.Generator) -> tuple[float, float]:
    """A copy's (speed, seconds of lead-in): time t of the original falls at lead + t / speed."""
    return rng.uniform(1 - settings.speed, 1 + settings.speed), rng.uniform(0, settings.padding)


def perturb(
    samples: np.ndarray, rate: int, settings: AugmentSettings, rng: np.random.Generator
) -> np.ndarray:
    """A copy whose timing is what `draw_timing` gives for the same generator."""
    speed, lead = draw_timing(settings, rng)
    samples = soxr.resample(samples - samples.mean(), rate * speed, rate)
    loudness = loudness_of(samples, rate)
    before, after = round(lead * rate), round((settings.padding - lead) * rate) + 1
    samples = np.pad(samples, (before, after))
    for side in (samples[:before], samples[-after:]) if settings.talk else ():
        if rng.random() < settings.talk:
            side += loudness * 10 ** (rng.uniform(*_TALK_DB) / 20) * _talk(len(side), rate, rng)
    if rng.random() < settings.echo:
        samples = _add_echo(samples, rate, rng)
    if rng.random() < settings.noise:
        level = loudness * 10 ** (-rng.uniform(*settings.noise_snr) / 20)
        samples = samples + np.float32(level) * room_noise(len(samples), rng)
    if rng.random() < settings.narrow_band:
        narrow = rate * rng.choice([0.5, 0.5, 0.69])  # For 16 kHz: 8 and 11 kHz recordings.
        samples = soxr.resample(soxr.resample(samples, rate, narrow), narrow, rate)
    if rng.random() < settings.gain:
        # The front end removes gain itself, so what a quiet recording adds is 16-bit rounding.
        peak = 32767 * 10 ** (rng.uniform(_QUIETEST_GAIN_DB, 0) / 20)
        samples = (
            np.round(samples * np.float32(peak / (np.abs(samples).max(initial=0) + 1e-9))) / 32768
        )
    return samples


def change_voice(
    rows: np.ndarray, deltas: int, amount: float, rng: np.random.Generator
) -> np.ndarray:
    """A random affine map of a recording's features, as speakers roughly differ by one.

    Each coefficient gets a mix of the others, of about `amount` times its own deviation.
    """
    orders = rows.reshape(len(rows), deltas + 1, -1)
    spread = orders[:, 0].std(axis=0) + 1e-3
    size = len(spread)
    mix = np.eye(size) + amount / size**0.5 * rng.standard_normal((size, size))
    changed = orders.reshape(-1, size) @ (mix * spread / spread[:, None]).astype(np.float32)
    changed[:: deltas + 1] += _VOICE_SHIFT * amount * spread * rng.standard_normal(size)
    return changed.reshape(rows.shape)


def loudness_of(samples: np.ndarray, rate: int) -> float:
    """From the RMS of each 20 ms."""
    size = rate // 50
    frames = np.pad(samples, (0, size - len(samples) % size)).reshape(-1, size)
    return loudness_of_frames(np.sqrt(np.square(frames).mean(axis=1)))


def loudness_of_frames(rms: np.ndarray) -> float:
    return float(self_weighted_mean(rms))


def self_weighted_mean(rms: Any) -> Any:
    """Of an array or a tensor of frames' `rms`. Each weights itself, so silence counts little."""
    return rms @ rms / (rms.sum() + 1e-30)


def _add_echo(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    from scipy.signal import oaconvolve

    length = round(rng.uniform(0.2, 1) * _LONGEST_ECHO_SECONDS * rate)
    response = rng.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-rng.uniform(3, 15) / 20) / np.linalg.norm(response)
    response[0] = 1
    return oaconvolve(samples, response.astype(np.float32))[: len(samples)]


def _talk(length: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A stretch of the embedded speech, of about unit loudness."""
    speech = _embedded_speech(rate)
    start = int(rng.integers(len(speech) - length))
    return speech[start : start + length]


@cache
def _embedded_speech(rate: int) -> np.ndarray:
    """Also faster, and so in higher voices, since it has one speaker."""
    paths = sorted(DEMO.rglob("*.opus"))[:_TALK_RECORDINGS]
    speeds = np.linspace(0.9, 1.4, len(paths))
    parts = [read_samples(Source(p), rate / speed) for p, speed in zip(paths, speeds, strict=True)]
    return np.concatenate([part / np.float32(loudness_of(part, rate)) for part in parts])


def room_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit RMS, of a random colour from white to brown."""
    loop = _noise_loop(float(rng.choice(_NOISE_SLOPES)))
    start = int(rng.integers(len(loop)))
    return np.resize(
        np.concatenate([loop[start : start + length], loop[: min(start, length)]]), length
    )


@cache
def _noise_loop(slope: float) -> np.ndarray:
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(_NOISE_SAMPLES))
    # The slope levels off at 1% of the band, or rumble below speech would hold all the power.
    noise = np.fft.irfft(spectrum * (np.linspace(0, 1, len(spectrum)) + 0.01) ** (-slope / 2))
    return (noise / noise.std()).astype(np.float32)
