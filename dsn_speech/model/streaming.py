"""A model's posteriors for sound that is still arriving, in memory that never grows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from dsn_speech.core.features import computed
from dsn_speech.core.runtime import Runtime
from dsn_speech.formats.audio import Waveform
from dsn_speech.model.model import Model


class LivePosteriors:
    """Takes mono samples at the front end's rate, and gives (frames, labels) a step at a time.

    The steps lie at fixed times, so the way that the samples are cut changes nothing.
    """

    def __init__(self, model: Model[Any], runtime: Runtime):
        self._model = model
        self._runtime = runtime
        self._front_end = model.front_end.to(runtime.device)
        self._margins = model.front_end.margins
        self._rate = model.front_end.settings.sample_rate
        self._hop = round(model.front_end.hop * self._rate)
        # The samples and the features that are still needed, and the frames at which they start.
        self._samples = np.empty(0, np.float32)
        self._samples_from = 0
        self._features = torch.empty(0, model.network.n_inputs)
        self._features_from = 0
        self._scored = 0

    def add(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        self._samples = np.concatenate([self._samples, samples])
        _, after, step = self._margins
        while len(self._samples) >= (needed := (self._next + step + after) * self._hop):
            self._add_features(self._samples[:needed], slice(self._next, self._next + step))
            yield self._posteriors(len(self._features) - self._model.network.lookahead)

    def finish(self) -> np.ndarray:
        """Those that were waiting for later sound."""
        if len(self._samples):
            self._add_features(self._samples, slice(self._next, None))
        return self._posteriors(len(self._features))

    @property
    def _next(self) -> int:
        """The first frame that has no features yet, counted from the first sample held."""
        return self._features_from + len(self._features) - self._samples_from

    def _add_features(self, samples: np.ndarray, frames: slice) -> None:
        features = self._front_end.analyse(Waveform(samples, self._rate)).features[frames]
        if len(features):
            self._features = torch.cat([self._features, *computed([features])])
        spent = _round_down(self._next - self._margins.before, self._margins.step)
        self._samples = self._samples[spent * self._hop :]
        self._samples_from += spent

    def _posteriors(self, stop: int) -> np.ndarray:
        """Of the features held, from the first that is not yet scored up to `stop`."""
        network = self._model.network
        start = self._scored - self._features_from
        if stop <= start:
            return np.empty((0, len(self._model.labels)), np.float32)
        (posteriors,) = self._model.posteriors([self._features], self._runtime)
        self._scored += stop - start
        spent = _round_down(stop - network.reach, network.period)
        self._features = self._features[spent:]
        self._features_from += spent
        return posteriors[start:stop]


def _round_down(frames: int, multiple: int) -> int:
    return max(0, math.floor(frames / multiple) * multiple)
