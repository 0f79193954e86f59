"""Encoding any stretch of any recording, from overlapping windows that fade into each other."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, pairwise, tee
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from dsn_speech.core.features import PendingFeatures
from dsn_speech.core.loops import as_size, in_blocks, stacked
from dsn_speech.core.threads import ahead
from dsn_speech.frontends.encoder.network import FRAMES_A_SECOND, SAMPLES_A_FRAME, Encode
from dsn_speech.frontends.encoder.tape import ExportedTape, Tape

_OVERLAP_SHARE = 0.2
_MOST_OVERLAP = 2 * FRAMES_A_SECOND
_EXPORTED_FRAMES_AT_ONCE = 64

# A recording, and some of the encoder's frames of it.
Window = tuple[Tape, range]


@dataclass(frozen=True)
class Encoding:
    """How a front end makes its frames.

    Attributes:
        width: Values in each frame that `encode` gives.
        window: The most frames that it sees at once.
        batch: So many frames, or a window more, go through it together.
        repeats: The front end's frames for each of the encoder's.
    """

    encode: Encode
    width: int
    window: int
    batch: int
    repeats: int

    @property
    def overlap(self) -> int:
        return min(round(_OVERLAP_SHARE * self.window), _MOST_OVERLAP)

    def frames_of(self, windows: Sequence[Tensor]) -> Tensor:
        # A few values are hundreds of times the rest, in the frames where attention rests.
        return self.encode(windows).asinh_()

    def covering(self, frames: range) -> list[range]:
        """The fewest overlapping windows that cover the `frames`, all of about one length."""
        overlap = self.overlap
        span = len(frames) - overlap
        count = max(1, math.ceil(span / (self.window - overlap)))
        starts = [frames.start + span * number // count for number in range(count + 1)]
        return [range(start, following + overlap) for start, following in pairwise(starts)]

    def encoded(self, windows: Iterable[Window]) -> Iterator[Tensor]:
        """Each window's frames, in order. Every core works on a batch of its own."""

        def work(batch: Sequence[Tensor]) -> Sequence[Tensor]:
            frames = self.frames_of(batch).cpu()
            return frames.split([len(samples) // SAMPLES_A_FRAME for samples in batch])

        seconds = (self.batch + self.window) / FRAMES_A_SECOND
        with closing(ahead(work, self._batches(windows), lambda batch: seconds)) as results:
            yield from chain.from_iterable(results)

    def _batches(self, windows: Iterable[Window]) -> Iterator[list[Tensor]]:
        batch = []
        count = 0
        for tape, frames in windows:
            batch.append(tape.levelled(frames))
            count += len(frames)
            if count >= self.batch:
                yield batch
                batch = []
                count = 0
        if batch:
            yield batch


@dataclass(frozen=True)
class EncodedFeatures(PendingFeatures):
    """Some `frames` of a recording: the encoder's values, and then those of `beside`.

    `beside` is (frames, values) for the whole recording, and may have no values. A frame is the
    same whichever stretch it is asked for in.
    """

    encoding: Encoding
    tape: Tape
    beside: Tensor
    frames: range

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.frames), self.encoding.width + self.beside.shape[1]

    def __getitem__(self, frames: slice) -> Self:
        return replace(self, frames=self.frames[frames])

    @classmethod
    def compute(cls, parts: Iterable[Self]) -> Iterator[Tensor]:
        """A window that one part shares with the part before it is encoded once."""
        parts, upcoming = tee(parts)
        encoded = None
        held: dict[Window, Tensor] = {}
        for part in parts:
            encoded = encoded or part.encoding.encoded(_new_windows(upcoming))
            held = {own: held[own] if own in held else next(encoded) for own in part.windows}
            yield part._joined(held)

    @property
    def _between(self) -> range:
        """The encoder's frames that ours lie between."""
        repeats = self.encoding.repeats
        return range(self.frames.start // repeats - 1, math.ceil(self.frames.stop / repeats) + 1)

    @property
    def _needed(self) -> range:
        """Those that are encoded for them. The silence at either end repeats its nearest one."""
        heard = self.tape.heard
        ends = self._between[0], self._between[-1]
        first, last = (min(max(end, heard[0]), heard[-1]) for end in ends)
        return range(first, last + 1)

    @property
    def windows(self) -> list[Window]:
        """Those that it needs."""
        needed = self._needed
        return [
            (self.tape, frames)
            for frames in self.encoding.covering(self.tape.heard)
            if frames.start < needed.stop and needed.start < frames.stop
        ]

    def _joined(self, encoded: dict[Window, Tensor]) -> Tensor:
        """(frames, values) in float16."""
        needed = self._needed
        rows = torch.arange(self._between.start, self._between.stop) - needed.start
        between = _faded(encoded, needed)[rows.clamp_(0, len(needed) - 1)]
        repeats = self.encoding.repeats
        stretched = _stretched(between, repeats)
        first = self.frames.start - repeats * self._between.start
        beside = self.beside[self.frames.start : self.frames.stop]
        return torch.cat([stretched[first : first + len(self)].half(), beside.half()], dim=1)


def _stretched(frames: Tensor, repeats: int) -> Tensor:
    """With so many rows for each of the `frames`, on straight lines between them."""
    image = frames[None, :, None].permute(0, 3, 1, 2)
    return interpolate(image, scale_factor=(repeats, 1), mode="bilinear")[0, :, :, 0].T


def _faded(encoded: dict[Window, Tensor], needed: range) -> Tensor:
    """The `needed` frames. Where windows overlap, each counts for less towards its own edge."""
    total = torch.zeros(len(needed), next(iter(encoded.values())).shape[1])
    shares = torch.zeros(len(needed), 1)
    for (_, frames), values in encoded.items():
        start, stop = max(frames.start, needed.start), min(frames.stop, needed.stop)
        places = torch.arange(start, stop)[:, None]
        share = _share(places, frames.start, frames.stop)
        rows = slice(start - needed.start, stop - needed.start)
        total[rows].addcmul_(values[start - frames.start : stop - frames.start], share)
        shares[rows] += share
    return total.div_(shares)


def _share(places: Tensor, start: Tensor | int, stop: Tensor | int) -> Tensor:
    """How much a window counts at these `places`, which is nothing outside it."""
    return torch.minimum(places + 1 - start, stop - places).clamp_min(0).float()


def _new_windows(parts: Iterable[EncodedFeatures]) -> Iterator[Window]:
    before: list[Window] = []
    for part in parts:
        windows = part.windows
        yield from (window for window in windows if window not in before)
        before = windows


def exported_frames(encoding: Encoding, samples: Tensor, count: int) -> Tensor:
    """The encoder's part of `EncodedFeatures` in tensors alone, as (count, width) in float16."""
    tape = ExportedTape(samples)
    # The windows of `Encoding.covering`.
    span = tape.stop - tape.start - encoding.overlap
    step = encoding.window - encoding.overlap
    windows = (span.clamp_min(1) + step - 1) // step

    def bounds(number: Tensor) -> tuple[Tensor, Tensor]:
        start, following = (tape.start + span * own // windows for own in (number, number + 1))
        return start, following + encoding.overlap

    def padded_window(number: Tensor) -> Tensor:
        start, stop = bounds(number)
        length = as_size(stop - start, least=2)
        torch._check(length <= encoding.window)
        frames = encoding.frames_of([tape.levelled(start, length)])
        padded = pad(frames, (0, 0, 0, encoding.window - length))
        return padded.view(encoding.window, encoding.width)  # So the tracer sees a fixed shape.

    encoded = stacked(windows, padded_window).flatten(0, 1)

    def faded(places: Tensor) -> Tensor:
        """A frame lies in the last window that starts by it, and perhaps in the one before."""
        places = places.maximum(tape.start).minimum(tape.stop - 1)
        last = (((places - tape.start + 1) * windows - 1) // span.clamp_min(1)).minimum(windows - 1)
        numbers = torch.stack([(last - 1).clamp_min(0), last])
        start, stop = bounds(numbers)
        rows = numbers * encoding.window + (places - start).clamp_max(encoding.window - 1)
        shares = _share(places, start, stop)[..., None]
        return (encoded[rows] * shares).sum(dim=0) / shares.sum(dim=0)

    def block(first: Tensor) -> Tensor:
        between = torch.arange(-1, _EXPORTED_FRAMES_AT_ONCE // encoding.repeats + 1)
        stretched = _stretched(faded(first // encoding.repeats + between), encoding.repeats)
        return stretched[encoding.repeats : -encoding.repeats].half()

    return in_blocks(count, _EXPORTED_FRAMES_AT_ONCE, block)
