"""An encoder's frames as they could be computed while the sound arrives.

Every `STEP` frames, a short window is levelled by itself and encoded. Only its last frames are
kept, less the `LOOKAHEAD` at its very end, where the encoder errs most.
"""

import math

import numpy as np
import torch
from torch import Tensor

from dsn_speech.core.loops import held_at_edges, in_blocks
from dsn_speech.frontends.augmentation import loudness_of_frames, self_weighted_mean
from dsn_speech.frontends.encoder.network import SAMPLES_A_FRAME
from dsn_speech.frontends.encoder.tape import Tape, gain_for, levels_of_frames
from dsn_speech.frontends.encoder.windows import EncodedFeatures, Encoding, Window

STEP = 12
LOOKAHEAD = 4
_KEPT = slice(-STEP - LOOKAHEAD, -LOOKAHEAD)


class LiveTape(Tape):
    def levelled(self, frames: range) -> Tensor:
        """Beyond the recording, its first or last sample is held, so DC offset makes no click."""
        start, stop = frames.start * SAMPLES_A_FRAME, frames.stop * SAMPLES_A_FRAME
        samples = self._read(max(start, 0), stop)
        before = max(-start, 0)
        samples = np.pad(samples, (before, stop - start - before - len(samples)), mode="edge")
        rms = samples.reshape(-1, SAMPLES_A_FRAME).std(axis=1, dtype=float)
        centred = samples - samples.mean(dtype=float)
        return torch.from_numpy(centred * gain_for(loudness_of_frames(rms))).float()


class LiveFeatures(EncodedFeatures):
    @property
    def windows(self) -> list[Window]:
        steps = range(self.frames.start // STEP, math.ceil(self.frames.stop / STEP))
        ends = (STEP * (step + 1) + LOOKAHEAD for step in steps)
        return [(self.tape, range(end - self.encoding.window, end)) for end in ends]

    def _joined(self, encoded: dict[Window, Tensor]) -> Tensor:
        kept = torch.cat([values[_KEPT] for values in encoded.values()])
        first = self.frames.start % STEP
        beside = self.beside[self.frames.start : self.frames.stop]
        return torch.cat([kept[first : first + len(self)].half(), beside.half()], dim=1)


def exported_live_frames(encoding: Encoding, samples: Tensor, count: int) -> Tensor:
    """The encoder's part of `LiveFeatures` in tensors alone, as (count, width) in float16."""

    def step(first: Tensor) -> Tensor:
        start = (first + STEP + LOOKAHEAD - encoding.window) * SAMPLES_A_FRAME
        window = held_at_edges(samples, start, encoding.window * SAMPLES_A_FRAME)
        means, rms = levels_of_frames(window)
        levelled = (window.double() - means.mean()) * gain_for(self_weighted_mean(rms))
        return encoding.frames_of([levelled.float()])[_KEPT].half()

    return in_blocks(count, STEP, step)
