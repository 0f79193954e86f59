"""A recording's samples, kept until the encoder needs them, at a level that gain does not move."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.loops import held_at_edges, in_blocks
from dsn_speech.frontends.augmentation import loudness_of_frames, self_weighted_mean
from dsn_speech.frontends.encoder.network import RATE, SAMPLES_A_FRAME

# The RMS to which speech is brought.
LOUDNESS = 0.1
_BYTES_A_SAMPLE = 4
_SECONDS_IN_MEMORY = 120
_SAMPLES_AT_ONCE = 1024 * SAMPLES_A_FRAME
_EXPORTED_FRAMES_AT_ONCE = 64
# Audio that is fainter than this is not raised in full, so that digital silence stays silent.
_FAINTEST = 1e-7
# A frame that is 55 dB fainter than the speech is padding, if it is at either end.
_PADDING = 10 ** (-55 / 20)
# Silent frames before and after the sound. Whisper is used to some after it, and errs more without.
MARGINS = (4, 20)

Level = TypeVar("Level", float, Tensor)


def gain_for(loudness: Level) -> Level:
    return LOUDNESS / (loudness + _FAINTEST)


class Tape:
    """Mono samples at the encoder's rate. A long recording lies in a temporary file.

    `heard` is the encoder's frames that are worth encoding: those from the first sound to the
    last, with the same margins however much silence the recording has there.
    """

    def __init__(self, blocks: Iterable[np.ndarray]):
        in_memory = _SECONDS_IN_MEMORY * RATE * _BYTES_A_SAMPLE
        self._file = tempfile.SpooledTemporaryFile(in_memory)  # noqa: SIM115 (it closes with us)
        weakref.finalize(self, self._file.close)
        self._length = 0
        for block in blocks:
            self._file.write(np.ascontiguousarray(block, np.float32).data)
            self._length += len(block)

        means, rms = self._levels()
        loudness = loudness_of_frames(rms)
        first, last = np.flatnonzero(rms >= _PADDING * loudness)[[0, -1]].tolist()
        self._gain = gain_for(loudness)
        self._offset = float(means[first : last + 1].mean())
        self._sound = range(first * SAMPLES_A_FRAME, (last + 1) * SAMPLES_A_FRAME)
        self.heard = range(first - MARGINS[0], last + 1 + MARGINS[1])

    def blocks(self) -> Iterator[np.ndarray]:
        """As they were given."""
        for start in range(0, self._length, _SAMPLES_AT_ONCE):
            yield self._read(start, start + _SAMPLES_AT_ONCE)

    def levelled(self, frames: range) -> Tensor:
        """The samples of some of the `heard` frames."""
        start = frames.start * SAMPLES_A_FRAME
        result = np.zeros(len(frames) * SAMPLES_A_FRAME, np.float32)
        first = max(start, self._sound.start)
        samples = self._read(first, max(first, min(start + len(result), self._sound.stop)))
        result[first - start :][: len(samples)] = (samples - self._offset) * self._gain
        return torch.from_numpy(result)

    def _read(self, start: int, stop: int) -> np.ndarray:
        self._file.seek(start * _BYTES_A_SAMPLE)
        return np.frombuffer(self._file.read((stop - start) * _BYTES_A_SAMPLE), np.float32)

    def _levels(self) -> np.ndarray:
        """(2, frames): each frame's mean, and its RMS about that."""
        parts = []
        for block in self.blocks():
            padded = np.pad(block, (0, -len(block) % SAMPLES_A_FRAME), mode="edge")
            frames = padded.reshape(-1, SAMPLES_A_FRAME).astype(float)
            parts.append([frames.mean(axis=1), frames.std(axis=1)])
        return np.concatenate(parts, axis=1) if parts else np.zeros((2, 1))


class ExportedTape:
    """`Tape` in tensors alone. Its `heard` frames are those from `start` up to `stop`."""

    def __init__(self, samples: Tensor):
        def levels(first: Tensor) -> Tensor:
            length = _EXPORTED_FRAMES_AT_ONCE * SAMPLES_A_FRAME
            block = held_at_edges(samples, first * SAMPLES_A_FRAME, length)
            return torch.stack(levels_of_frames(block), dim=1)

        count = (samples.shape[0] + SAMPLES_A_FRAME - 1) // SAMPLES_A_FRAME
        means, rms = in_blocks(count, _EXPORTED_FRAMES_AT_ONCE, levels).unbind(dim=1)
        loudness = self_weighted_mean(rms)
        frames = torch.arange(count)
        is_sound = rms >= _PADDING * loudness
        first, last = frames.where(is_sound, count).amin(0), frames.where(is_sound, 0).amax(0)
        between = (first <= frames) & (frames <= last)
        self._samples = samples
        self._gain = gain_for(loudness).float()
        self._offset = ((means * between).sum() / (last + 1 - first)).float()
        self._sound_start = first * SAMPLES_A_FRAME
        self._sound_stop = ((last + 1) * SAMPLES_A_FRAME).clamp_max(samples.shape[0])
        self.start = first - MARGINS[0]
        self.stop = last + 1 + MARGINS[1]

    def levelled(self, first: Tensor, frames: int) -> Tensor:
        """The samples of so many `frames`, from the `first` on."""
        start, length = first * SAMPLES_A_FRAME, frames * SAMPLES_A_FRAME
        places = start + torch.arange(length)
        is_sound = (self._sound_start <= places) & (places < self._sound_stop)
        return (held_at_edges(self._samples, start, length) - self._offset) * self._gain * is_sound


def levels_of_frames(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Each frame's mean, and its RMS about that, in float64."""
    frames = samples.double().view(-1, SAMPLES_A_FRAME)
    means = frames.mean(dim=1)
    centred = frames - means[:, None]
    return means, (centred * centred).mean(dim=1).sqrt()
