"""The clip task."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from dsn_speech.core.errors import require
from dsn_speech.core.records import Prediction
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.readers.layouts import CLIP_LAYOUTS
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.container import Packed
from dsn_speech.model.file import validated
from dsn_speech.model.model import Model
from dsn_speech.networks.packing import Arrays
from dsn_speech.tasks.clips.background import background_clips
from dsn_speech.tasks.clips.recognition import recognise_clip
from dsn_speech.tasks.clips.scores import score_clips
from dsn_speech.tasks.clips.training import ClipTraining
from dsn_speech.tasks.dataset import Dataset, front_end_for, prepared_corpus
from dsn_speech.tasks.scored_set import choose_scored_set
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.sizing import labelled_minutes, suitable_rate
from dsn_speech.tasks.task import EvaluationRequest, PredictOptions, Task, TrainingRequest

# Frames from end to end of a word.
_WORD_CONTEXT = [-32, -24, -16, -8, -4, 0, 4, 8, 16, 24, 32]


class ClipTask(Task[ClipDecoder]):
    def suggest_recipe(self, corpus: Corpus, asked: Recipe, base: str | None) -> dict[str, Any]:
        minutes = labelled_minutes(corpus)
        epochs = round(min(20, max(1, math.sqrt(1800 / minutes))), 1)
        width = 256 if minutes < 30 else 384
        baseline = {"width": width, "layers": 2, "context": _WORD_CONTEXT, "epochs": 2 * epochs}
        copies = min(12, round(560 / minutes))
        return {
            "base": base or "",
            "features": {"sample_rate": suitable_rate(corpus), "normalise": "peak"},
            "augment": {"copies": copies, "speed": 0.15, "padding": 0.2, "noise": 0.7},
            "model": {
                "layers": 2,
                "width": 128 if minutes < 30 else 192,
                "summary": 64,
                "stride": 4,
                "spacing": [1, 2, 4],
                "epochs": 4 * epochs,
                "input_noise": 0.5,
                "weight_decay": 0.3,
            },
            "presets": {"dbn": baseline, "mlp": baseline},
        }

    def set_up(self, request: TrainingRequest) -> ClipTraining:
        front_end = front_end_for(request.recipe, request.base)
        front_end.medium.require_audio("finding the speech in clips")
        corpus = prepared_corpus(request, front_end, CLIP_LAYOUTS)
        background = background_clips(corpus, request.recipe.corpus.background)
        dataset = Dataset.load(request, corpus, front_end, background)
        return ClipTraining(dataset, request.recipe.labels)

    def evaluate(
        self, model: Model[ClipDecoder], request: EvaluationRequest
    ) -> tuple[Scores, list[str]]:
        chosen = choose_scored_set(model, request, CLIP_LAYOUTS)
        scores = score_clips(
            model, chosen.features(model, request), chosen.about(), request.runtime
        )
        return scores, chosen.corpus.findings.remarks()

    def predict(
        self,
        model: Model[ClipDecoder],
        recordings: Sequence[Recording],
        options: PredictOptions,
        runtime: Runtime,
    ) -> list[Prediction]:
        all_posteriors = model.posteriors([recording.features for recording in recordings], runtime)
        return [
            recognise_clip(model, recording, posteriors, options)
            for recording, posteriors in zip(recordings, all_posteriors, strict=True)
        ]

    def pack_decoder(self, decoder: ClipDecoder) -> Packed:
        return Packed({}, asdict(decoder))

    def unpack_decoder(self, model: Model[None], about: Any, arrays: Arrays) -> ClipDecoder:
        decoder = validated(ClipDecoder, about)
        background = {decoder.quiet, decoder.other}
        require(len(background) == 2 and max(background) < len(model.labels), "no such background")
        require(background.issuperset(decoder.rejects), "rejects a class that is not background")
        require(len(decoder.rejects) < len(model.labels), "rejects every class")
        return decoder
