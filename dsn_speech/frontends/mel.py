"""Samples to MFCC or log-mel frames that gain, DC offset and silence barely move.

Frame t is centred on (t + 1/2) hops, and n samples give max(1, round(n / hop)) frames.
docs/models.md gives the method.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dsn_speech.core.errors import DsnError, require
from dsn_speech.core.loops import held_at_edges, in_blocks
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.records import Source
from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.corpora.media import AUDIO, Medium
from dsn_speech.formats.audio import Reader, Waveform, read_samples, resample
from dsn_speech.frontends.augmentation import change_voice, perturb
from dsn_speech.frontends.front_end import FrontEnd, Margins, Recording, heard_in, require_finite
from dsn_speech.frontends.spectra import power_spectrum

# Raise this whenever the same settings would give other features, so that the cache misses.
_VERSION = 2
PRE_EMPHASIS = 0.97
LOWEST_HZ = 60.0
# The resampler passes 91% of the band; above that, features would depend on the file's rate.
TOP_SHARE_OF_BAND = 0.9
# Natural-log units of power.
_NEPERS_PER_DB = math.log(10) / 10
_FLOOR = 60 * _NEPERS_PER_DB
_SPEECH_RANGE = 25 * _NEPERS_PER_DB
_SPEECH_SOFTNESS = 3 * _NEPERS_PER_DB
# Keeps the log of digital silence finite, far below the noise of 24-bit audio.
_TINY = 1e-20
_MEAN_SPEECH_SECONDS = 30.0
# So many frames share one mean of the speech around them.
_MEAN_STEP = 100
_PEAK_REACH_SECONDS = 0.6
# How far back and ahead a live front end looks for its peak, and how often it gives frames.
_LIVE_REACH_SECONDS = (1.2, 0.04)
_LIVE_STEP_SECONDS = 0.08
_FRAMES_AT_ONCE = 1024
# An exported model computes whole blocks, however short the recording.
_EXPORTED_FRAMES_AT_ONCE = 64
_EXCERPT_SECONDS = (0.4, 4.0)


@dataclass(frozen=True)
class Excerpt:
    """Take the mean from only so many `seconds` of speech, at `place` (0 to 1) in the recording.

    Training copies use it to imitate a recording of a word or two, whose mean is a poor one.
    """

    place: float
    seconds: float


@dataclass(frozen=True)
class Mel(FrontEnd):
    """`mel` is (FFT bins, mels); `dct` is (mels, coefficients), the identity for filterbanks."""

    mel: Tensor
    dct: Tensor

    @classmethod
    def check(cls, settings: FeatureSettings) -> None:
        if settings.kind == "mfcc" and settings.cepstra > settings.mels:
            raise DsnError("cepstra is more than mels. Lower it.")
        if settings.hop_ms > settings.window_ms:
            raise DsnError("hop_ms is more than window_ms, which would skip audio. Lower it.")

    @classmethod
    def design(cls, settings: FeatureSettings, progress: Progress = QUIET) -> Self:
        from librosa.filters import mel
        from scipy.fft import dct

        bank = mel(
            sr=settings.sample_rate,
            n_fft=_fft_size(settings),
            n_mels=settings.mels,
            fmin=LOWEST_HZ,
            fmax=TOP_SHARE_OF_BAND * settings.sample_rate / 2,
            htk=True,
            norm=None,
        )
        if not bank.any(axis=1).all():
            raise DsnError("some mel bands hold no FFT bin. Lower features.mels.")
        basis = np.eye(settings.mels)
        if settings.kind == "mfcc":
            basis = dct(basis, norm="ortho")[:, : settings.cepstra]
        return cls(settings, *(torch.tensor(m).float().contiguous() for m in (bank.T, basis)))

    @classmethod
    def restore(cls, settings: FeatureSettings, tensors: Mapping[str, Tensor]) -> Self:
        mel = tensors["mel"].float()
        dct = tensors["dct"].float()
        bins = _fft_size(settings) // 2 + 1
        require(dct.ndim == 2 and mel.shape == (bins, len(dct)), "front end does not fit")
        return cls(settings, mel, dct)

    def tensors(self) -> dict[str, Tensor]:
        return {"mel": self.mel, "dct": self.dct}

    @property
    def width(self) -> int:
        return self.dct.shape[1] * (self.settings.deltas + 1)

    @property
    def hop(self) -> float:
        return _samples(self.settings.hop_ms, self.settings) / self.settings.sample_rate

    @property
    def margins(self) -> Margins:
        if not self.settings.is_live:
            return super().margins
        overhang = math.ceil((self.settings.window_ms / self.settings.hop_ms - 1) / 2 + 1e-6)
        before, after = (reach + overhang + 2 * self.settings.deltas for reach in self._peak_reach)
        return Margins(before, after, math.ceil(_LIVE_STEP_SECONDS / self.hop))

    @property
    def _peak_reach(self) -> tuple[int, int]:
        """In frames, before and after."""
        before, after = _LIVE_REACH_SECONDS if self.settings.is_live else 2 * [_PEAK_REACH_SECONDS]
        return round(before / self.hop), round(after / self.hop)

    @classmethod
    def medium_for(cls, settings: FeatureSettings) -> Medium:
        return AUDIO

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((_VERSION, self.settings)).encode())
        for tensor in self.tensors().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    @property
    def band_centres(self) -> np.ndarray:
        """In Hz, as (mels,)."""
        bins = self.mel.argmax(dim=0).cpu().numpy()
        return bins * self.settings.sample_rate / _fft_size(self.settings)

    def to(self, device: torch.device) -> Self:
        return replace(self, mel=self.mel.to(device), dct=self.dct.to(device))

    def analyse(self, audio: Source | Waveform) -> Recording:
        rate = self.settings.sample_rate
        reader = Reader(audio)
        features = require_finite(self(resample(reader, reader.rate, rate)).cpu(), reader.path)
        return heard_in(reader, features, rate)

    def perturbed(
        self, source: Source, settings: AugmentSettings, rng: np.random.Generator
    ) -> Tensor:
        rate = self.settings.sample_rate
        return self.varied(perturb(read_samples(source, rate), rate, settings, rng), settings, rng)

    def varied(
        self, samples: np.ndarray, settings: AugmentSettings, rng: np.random.Generator
    ) -> Tensor:
        """The features of perturbed `samples`, with those changes that are made to features."""
        excerpt = Excerpt(rng.random(), float(np.exp(rng.uniform(*np.log(_EXCERPT_SECONDS)))))
        uses_excerpt = rng.random() < settings.excerpt
        features = self([samples], excerpt if uses_excerpt else None).cpu()
        if not settings.voice:
            return features
        changed = change_voice(features.numpy(), self.settings.deltas, settings.voice, rng)
        return torch.from_numpy(changed)

    def __call__(self, blocks: Iterable[np.ndarray], excerpt: Excerpt | None = None) -> Tensor:
        """(frames, values) from mono blocks at the front end's rate, however they are cut."""
        return self._with_deltas(self.log_mel(self.mel_power(blocks), excerpt) @ self.dct)

    def exportable(self) -> Callable[[Tensor], Tensor]:
        window, hop = self._framing()
        size = len(window) + 1

        def features(samples: Tensor) -> Tensor:
            def power(first: Tensor) -> Tensor:
                start = first * hop - _lead(size, hop)
                length = size + (_EXPORTED_FRAMES_AT_ONCE - 1) * hop
                return self._power(held_at_edges(samples, start, length), window, hop)

            count = frame_count(samples.shape[0], hop)
            powers = in_blocks(count, _EXPORTED_FRAMES_AT_ONCE, power)
            return self._with_deltas(self.log_mel(powers) @ self.dct)

        return features

    def _with_deltas(self, statics: Tensor) -> Tensor:
        orders = [statics]
        for _ in range(self.settings.deltas):
            orders.append(delta(orders[-1]))
        return torch.cat(orders, dim=1)

    def mel_power(self, blocks: Iterable[np.ndarray]) -> Tensor:
        """(frames, mels)."""
        return joined(self.power_in_parts(blocks))

    def power_in_parts(self, blocks: Iterable[np.ndarray]) -> Iterator[Tensor]:
        window, hop = self._framing()
        for stretch in _whole_frames(blocks, len(window) + 1, hop):
            yield self._power(torch.from_numpy(stretch).to(self.mel.device), window, hop)

    def _framing(self) -> tuple[Tensor, int]:
        """The window, and the hop in samples."""
        size = _samples(self.settings.window_ms, self.settings)
        hop = _samples(self.settings.hop_ms, self.settings)
        return torch.hamming_window(size, device=self.mel.device), hop

    def _power(self, samples: Tensor, window: Tensor, hop: int) -> Tensor:
        """Of a stretch of whole frames, with one sample before them for the pre-emphasis."""
        frames = (samples[1:] - PRE_EMPHASIS * samples[:-1]).unfold(0, len(window), hop)
        frames = (frames - _means(frames)).mul_(window)
        return power_spectrum(frames, _fft_size(self.settings)) @ self.mel

    def log_mel(self, power: Tensor, excerpt: Excerpt | None = None) -> Tensor:
        """Normalised log powers. Overwrites `power`, which is large for a long file."""
        if self.settings.normalise == "none":
            return power.add_(1e-10).log_()
        energy = (power.mean(dim=1) + _TINY).log()
        if self.settings.normalise in ("peak", "live"):
            level = _nearby_peak(energy, *self._peak_reach)[:, None]
            return power.add_((level - _FLOOR).exp()).log_().sub_(level)
        level = speech_level(energy)
        speech = torch.sigmoid((energy - level + _SPEECH_RANGE) / _SPEECH_SOFTNESS)
        if excerpt:
            so_far = speech.cumsum(dim=0)
            length = excerpt.seconds / self.hop
            start = excerpt.place * (so_far[-1] - length).clamp_min(0)
            speech = speech * ((so_far >= start) & (so_far <= start + length))
        log_power = power.add_((level - _FLOOR).exp()).log_()
        return _subtract_speech_mean(log_power, speech, _MEAN_SPEECH_SECONDS / self.hop)


def joined(parts: Iterator[Tensor]) -> Tensor:
    """As `torch.cat`. Kept to the end, hours of small parts would pin far more memory."""
    whole = next(parts)
    rows = len(whole)
    for part in parts:
        if rows + len(part) > len(whole):
            larger = whole.new_empty(2 * (rows + len(part)), *whole.shape[1:])
            larger[:rows] = whole[:rows]
            whole = larger
        whole[rows : rows + len(part)] = part
        rows += len(part)
    return whole[:rows]


def speech_level(energy: Tensor) -> Tensor:
    """From each frame's log power. Weighted by amplitude, no amount of silence moves it."""
    return (energy / 2).softmax(dim=0) @ energy


def plain_log_mel(settings: FeatureSettings) -> Mel:
    """Filterbanks with no normalisation or deltas, on the frames that `settings` give."""
    return Mel.design(replace(settings, kind="fbank", deltas=0, normalise="none"))


def _samples(milliseconds: float, settings: FeatureSettings) -> int:
    return round(milliseconds * settings.sample_rate / 1000)


def _fft_size(settings: FeatureSettings) -> int:
    return 1 << (_samples(settings.window_ms, settings) - 1).bit_length()


def _means(frames: Tensor) -> Tensor:
    """Exported, that of a constant frame is exact, so that no runtime hears its own rounding."""
    wide = frames.double() if torch.compiler.is_exporting() else frames
    return wide.mean(dim=1, keepdim=True).to(frames.dtype)


def frame_count(samples: int, hop: int) -> int:
    return torch.sym_max(1, (samples + hop // 2) // hop)


def _lead(size: int, hop: int) -> int:
    """How many samples before the recording its first frame starts."""
    return (size - hop + 1) // 2


def _whole_frames(blocks: Iterable[np.ndarray], size: int, hop: int) -> Iterator[np.ndarray]:
    """Overlapping stretches that each hold a whole number of frames of `size` samples.

    The edges repeat the first and last sample, since zeros would turn a DC offset into a click.
    """
    pending = np.empty(0, np.float32)
    seen = 0
    done = 0
    most = size + (_FRAMES_AT_ONCE - 1) * hop
    for block in blocks:
        if not seen and len(block):
            pending = np.full(_lead(size, hop), block[0], np.float32)
        seen += len(block)
        pending = np.concatenate([pending, block], dtype=np.float32)
        while len(pending) > most + hop:
            yield pending[:most]
            pending = pending[_FRAMES_AT_ONCE * hop :]
            done += _FRAMES_AT_ONCE
    needed = size + (frame_count(seen, hop) - done - 1) * hop
    tail = np.full(max(0, needed - len(pending)), pending[-1] if seen else 0, np.float32)
    yield np.concatenate([pending, tail])[:needed]


def _subtract_speech_mean(values: Tensor, speech: Tensor, span: float) -> Tensor:
    """Subtract the mean of the nearest `span` frames of speech, however much silence parts them."""
    if torch.compiler.is_exporting():
        return values - _speech_means_at_any_length(values, speech, span)
    if len(values) <= span:
        return values.sub_(speech @ values / speech.sum())
    pieces = list(zip(values.split(_MEAN_STEP), speech.split(_MEAN_STEP), strict=True))
    totals = torch.stack([torch.cat([w @ v, w.sum()[None]]) for v, w in pieces])
    for (piece, _), mean in zip(pieces, _nearby_means(totals, span), strict=True):
        piece.sub_(mean)
    return values


def _speech_means_at_any_length(values: Tensor, speech: Tensor, span: float) -> Tensor:
    """What `_subtract_speech_mean` subtracts from each frame, with no branch on their number."""
    count = values.shape[0]
    weighted = pad(pad(values, (0, 1), value=1.0) * speech[:, None], (0, 0, 0, _MEAN_STEP))
    pieces = torch.arange((count + _MEAN_STEP - 1) // _MEAN_STEP)
    totals = weighted[pieces[:, None] * _MEAN_STEP + torch.arange(_MEAN_STEP)].sum(dim=1)
    return _nearby_means(totals, span)[torch.arange(count) // _MEAN_STEP]


def _nearby_means(totals: Tensor, span: float) -> Tensor:
    """A mean for each piece, from `totals`: each one's weighted sums, and last its weight."""
    totals = pad(totals.double().cumsum(dim=0), (0, 0, 1, 0))
    so_far = totals[:, -1].contiguous()
    begin = (so_far[:-1] - span / 2).minimum(so_far[-1] - span).clamp_min(0)
    first = (_places(so_far, begin, right=True) - 1).clamp_min(0)
    last = _places(so_far[:-1], begin + span, right=False)
    sums = totals[last] - totals[first]
    return (sums[:, :-1] / sums[:, -1:]).float()


def _places(rising: Tensor, values: Tensor, *, right: bool) -> Tensor:
    """torch.searchsorted, which ONNX lacks."""
    if not torch.compiler.is_exporting():
        return torch.searchsorted(rising, values, right=right)

    def place(number: Tensor) -> Tensor:
        value = held_at_edges(values, number, 1)
        return (rising <= value if right else rising < value).sum()[None]

    return in_blocks(values.shape[0], 1, place)


def _nearby_peak(energy: Tensor, before: int, after: int) -> Tensor:
    padded = pad(energy, (before, after), value=math.log(_TINY))
    return torch.max_pool1d(padded[None], before + after + 1, stride=1)[0]


def delta(values: Tensor) -> Tensor:
    """The least-squares slope over five frames, with the edge frames repeated."""
    padded = torch.cat([values[:1], values[:1], values, values[-1:], values[-1:]])
    return (padded[4:] - padded[:-4]).mul_(2).add_(padded[3:-1]).sub_(padded[1:-3]).div_(10)
