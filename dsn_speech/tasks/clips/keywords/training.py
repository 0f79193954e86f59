"""Training for keywords: detectors on shipped blocks and against shipped sound."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
import torch

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import BACKGROUND_CLASSES, OTHER_SPEECH, QUIET_CLASS, Utterance
from dsn_speech.corpora.clips import class_of
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.decoding.keywords import KeywordDecoder
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.front_end import FrontEnd
from dsn_speech.model.model import Model
from dsn_speech.networks.block import Block
from dsn_speech.networks.dsn import Stack
from dsn_speech.tasks.clips.background import pieces_of
from dsn_speech.tasks.clips.keywords.calibration import calibrate
from dsn_speech.tasks.clips.keywords.shipped import shipped_for
from dsn_speech.tasks.clips.keywords.slips import slips
from dsn_speech.tasks.clips.speech_finder import seconds_spanned
from dsn_speech.tasks.clips.training import ClipTraining
from dsn_speech.tasks.task import Refit, TrainingRequest
from dsn_speech.training.inputs import passed_up
from dsn_speech.training.other_sound import OtherSound, Stretch, sliding_outputs

# The user's background is read in pieces, an hour at most.
_PIECE_SECONDS = 10.0
_MOST_PIECES = 360
# From so many minutes on it has its full weight, beside 1 for the shipped sound.
_FULL_WEIGHT_MINUTES = 5.0
_FULL_WEIGHT = 0.5
# A copy is made of the speech and so much to either side, to be set among other sound.
_MARGIN_SECONDS = 0.1


class KeywordTraining(ClipTraining):
    def __init__(self, request: TrainingRequest, corpus: Corpus, front_end: FrontEnd):
        self._shipped = shipped = shipped_for(front_end.settings)
        if request.base or request.recipe.labels.states != 1 or not shipped.suits(front_end):
            raise DsnError(
                "model.fit = 'detectors' needs labels.states = 1, no `base`, and the [features] "
                "that `train()` gives keywords. Start from the recipe.toml of such a run."
            )
        if not corpus.label_counts("train").keys() - set(BACKGROUND_CLASSES):
            raise DsnError("has only background classes. Add a keyword's clips.", corpus.root)
        super().__init__(request, corpus, front_end)
        stretches = self._shipped_sound(), self._users_background()
        quiet, other = map(self._labels.index, (QUIET_CLASS, OTHER_SPEECH))
        sound = OtherSound(shipped.blocks, shipped.mean, shipped.scale, *stretches, quiet, other)
        self.data = replace(self.data, other_sound=sound)
        self.notes += slips(self._speech_seconds())

    def _background_clips(self, corpus: Corpus) -> list[Utterance]:
        return []

    def _to_copy(self, clip: Utterance) -> Utterance:
        speech = self._speech[clip.source]
        if not speech:
            return clip
        start = max(clip.start, speech[0].start - _MARGIN_SECONDS)
        return replace(clip, start=start, end=min(clip.end, speech[-1].end + _MARGIN_SECONDS))

    @property
    def _row_seconds(self) -> float:
        return self._shipped.blocks[-1].stride * self.front_end.hop

    def _shipped_sound(self) -> Stretch:
        shipped = self._shipped
        is_left_out = shipped.is_held_out()
        for label in set(self._labels) - set(BACKGROUND_CLASSES):
            is_left_out |= shipped.is_near(label)
        return Stretch(shipped.rows(), shipped.is_speech(), 1.0, ~is_left_out)

    def _users_background(self) -> Stretch | None:
        request = self._request
        if not (folder := request.recipe.corpus.background):
            return None
        shipped = self._shipped
        pieces = pieces_of(folder, _PIECE_SECONDS, _MOST_PIECES)
        on_device = self.front_end.to(request.runtime.device)
        features = compute_features(pieces, on_device, progress=request.progress)
        rows = torch.cat([*passed_up(shipped.blocks, features.by_example(), request.runtime)])
        share = min(1.0, len(rows) * self._row_seconds / 60 / _FULL_WEIGHT_MINUTES)
        standardised = (rows - shipped.mean) * shipped.scale
        return Stretch(standardised, shipped.like_speech(standardised), _FULL_WEIGHT * share)

    def finish(self, network: Stack, preset: str) -> Model[Any]:
        if network.blocks[0] is not self._shipped.blocks[0]:  # A benchmark's other models.
            return super().finish(network, preset)
        model = self._calibrated(self.dataset.model(preset, self._labels, 1, network, None))
        if OTHER_SPEECH not in self.dataset.corpus.label_counts("dev"):
            return model
        return replace(model, decoder=model.decoder.fitted(*self._on_dev(model)))

    def refit(self) -> Refit | None:
        refit = super().refit()
        return refit and replace(refit, finish=self._calibrated)

    def _calibrated(self, model: Model[Any]) -> Model[KeywordDecoder]:
        *below, top = model.network.blocks
        names = {n: name for n, name in enumerate(model.labels) if name not in BACKGROUND_CLASSES}
        measured = calibrate(
            top,
            names,
            self._own_scores(top, names),
            self._shipped,
            self._row_seconds,
            self._request.recipe.corpus.false_alarms,
        )
        plain = self._uncalibrated
        decoder = KeywordDecoder(
            quiet=plain.quiet,
            other=plain.other,
            rejects=plain.rejects,
            clip_frames=plain.clip_frames,
            step=top.stride,
            lengths=self._lengths(),
            chosen=measured.chosen,
            curve=measured.curve,
            minutes=measured.minutes,
            clip_weights=model.decoder.clip_weights if model.decoder else (),
        )
        return replace(model, network=Stack((*below, measured.block)), decoder=decoder)

    def _own_scores(self, top: Block, keywords: Collection[int]) -> dict[int, list[float]]:
        shipped = self._shipped
        train = self.dataset.sets["train"]
        clips = train.utterances
        all_rows = passed_up(shipped.blocks, train.by_example()[: len(clips)], self.dataset.runtime)
        scores: dict[int, list[float]] = {output: [] for output in keywords}
        for clip, rows in zip(clips, all_rows, strict=True):
            if (output := self._labels.index(class_of(clip))) in scores:
                outputs = sliding_outputs(top, (rows - shipped.mean) * shipped.scale)
                scores[output].append(float(outputs[:, output].max()))
        return scores

    def _speech_seconds(self) -> dict[str, dict[str, float]]:
        """For each keyword, in each of this rank's training clips."""
        seconds: dict[str, dict[str, float]] = defaultdict(dict)
        for clip in self.dataset.sets["train"].utterances:
            if class_of(clip) not in BACKGROUND_CLASSES:
                seconds[class_of(clip)][clip.id] = seconds_spanned(self._speech[clip.source])
        return seconds

    def _lengths(self) -> tuple[int, ...]:
        """Each label's median frames of speech, up to as many as a detector sees."""
        usual = {label: median(own.values()) for label, own in self._speech_seconds().items()}
        frames = [(usual.get(label) or 0.5) / self.front_end.hop for label in self._labels]
        longest = max(1, -min(self._request.recipe.model.block.context))
        return tuple(np.clip(frames, 1, longest).round().astype(int).tolist())
