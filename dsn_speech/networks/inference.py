"""Running a network over many short recordings at once, and over long ones in windows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dsn_speech.core.features import Features, computed
from dsn_speech.core.loops import as_tensor, held_at_edges, stacked
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.networks.network import Network

BATCH_FRAMES = 50_000
# A model with many labels takes fewer frames, so that their scores stay within this number.
_BATCH_SCORES = 1 << 24
_LONGEST_WHOLE = 4_500
_WINDOW_FRAMES = 3_000
# An exported model runs whole windows, however short the recording.
_EXPORTED_WINDOW_FRAMES = 256


@dataclass(frozen=True)
class Window:
    """A stretch of one recording, with margins that overlap its neighbours.

    Attributes:
        recording: The recording's place in the list that was given.
        scores: Log posteriors as (frames, outputs), margins included.
        keep: The frames between the margins. Those of all its windows make up the recording.
    """

    recording: int
    scores: np.ndarray
    keep: slice


def scored_windows(
    network: Network, recordings: Sequence[Features], runtime: Runtime, margin: int = 0
) -> Iterator[list[Window]]:
    """The windows of all `recordings` in order, a bounded batch at a time.

    Products are always in float32, so that results do not follow the hardware.

    Args:
        recordings: Features, each as (frames, values).
        margin: So many frames beyond `keep` are also scored as in the whole recording.
    """
    runtime = replace(runtime, dtype=torch.float32)
    network = network.to(runtime)
    overlap = _round_up(network.reach + margin, network.period)
    places = []
    stretches = []
    for number, features in enumerate(recordings):
        size = len(features)
        if size > _LONGEST_WHOLE:
            size = _round_up(_WINDOW_FRAMES, network.period)
        for start in range(0, len(features), size):
            before = min(start, overlap)
            places.append((number, slice(before, before + size)))
            stretches.append(features[start - before : start + size + overlap])
    for batch in _batches(stretches, network):
        all_scores = _scores(network, list(computed(stretches[batch])), runtime)
        scored = zip(places[batch], all_scores, strict=True)
        yield [Window(number, scores, keep) for (number, keep), scores in scored]


def frame_scores(
    network: Network,
    recordings: Sequence[Features],
    runtime: Runtime = CPU,
    reduce: Callable[[np.ndarray], np.ndarray] = np.copy,
) -> Iterator[np.ndarray]:
    """Each recording's log posteriors as (frames, outputs), or what `reduce` makes of each frame's.

    `reduce` gets a window at a time, so a long recording's scores need never exist all at once.
    """
    windows = chain.from_iterable(scored_windows(network, recordings, runtime))
    for number, own in groupby(windows, key=lambda window: window.recording):
        parts = (reduce(window.scores[window.keep]) for window in own)
        yield _end_to_end(parts, len(recordings[number]))


def batched_scores(
    network: Network, recordings: Sequence[Features], runtime: Runtime
) -> Iterator[list[np.ndarray]]:
    """`frame_scores` in bounded batches, for searches that take many utterances at once."""
    for batch in _batches(recordings, network):
        yield list(frame_scores(network, recordings[batch], runtime))


def exported_scores(
    network: Network, features: Tensor, reduce: Callable[[Tensor], Tensor]
) -> Tensor:
    """`frame_scores` of one recording in tensors alone, for a network in float32 on the CPU.

    All windows have one size, so the network's own code need not allow for a length that varies.
    """
    overlap = _round_up(network.reach, network.period)
    step = _round_up(max(_EXPORTED_WINDOW_FRAMES, 3 * overlap), network.period)
    size = step + 2 * overlap
    count = as_tensor(features.shape[0])
    windows = ((count - 2 * overlap).clamp_min(1) + step - 1) // step

    def scores(number: Tensor) -> Tensor:
        stretch = held_at_edges(features, number * step, size).float()
        length = (count - number * step).clamp_max(size)
        return reduce(network.forward(stretch[None], length[None])[0])

    frames = torch.arange(features.shape[0])
    numbers = ((frames - overlap).clamp_min(0) // step).minimum(windows - 1)
    return stacked(windows, scores).flatten(0, 1)[frames + numbers * 2 * overlap]


def _end_to_end(parts: Iterator[np.ndarray], frames: int) -> np.ndarray:
    """Filled in place, since a list of the parts would double the memory of a long recording."""
    first = next(parts)
    if len(first) == frames:
        return first
    whole = np.empty((frames, *first.shape[1:]), first.dtype)
    done = 0
    for part in chain([first], parts):
        whole[done : done + len(part)] = part
        done += len(part)
    return whole


def _batches(recordings: Sequence[Features], network: Network) -> Iterator[slice]:
    most = min(BATCH_FRAMES, _BATCH_SCORES // network.n_outputs)
    first = 0
    frames = 0
    for number, features in enumerate(recordings):
        if frames and frames + len(features) > most:
            yield slice(first, number)
            first = number
            frames = 0
        frames += len(features)
    if frames:
        yield slice(first, len(recordings))


def _scores(network: Network, stretches: Sequence[Tensor], runtime: Runtime) -> list[np.ndarray]:
    """Stretches of like length go through the network together, so that little is padding."""
    most_frames = runtime.chunk_rows(network.widest)
    waiting = sorted(range(len(stretches)), key=lambda i: -len(stretches[i]))
    scores = {}
    while waiting:
        count = max(1, most_frames // len(stretches[waiting[0]]))
        together = [stretches[i] for i in waiting[:count]]
        features = pad_sequence(together, batch_first=True).to(runtime.device, runtime.dtype)
        lengths = torch.tensor([len(stretch) for stretch in together], device=runtime.device)
        padded = network.forward(features, lengths).cpu().numpy()
        for i, own in zip(waiting, padded, strict=False):
            scores[i] = own[: len(stretches[i])]
        del waiting[:count]
    return [scores[i] for i in range(len(stretches))]


def _round_up(frames: int, multiple: int) -> int:
    return math.ceil(frames / multiple) * multiple
