"""The clip task."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from dsn_speech.core.errors import require
from dsn_speech.core.records import BACKGROUND_CLASSES, Prediction
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.readers.layouts import CLIP_LAYOUTS
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.frontends.front_end import Recording
from dsn_speech.frontends.kinds import is_pretrained
from dsn_speech.model.container import Packed
from dsn_speech.model.file import validated
from dsn_speech.model.model import Model
from dsn_speech.networks.packing import Arrays
from dsn_speech.tasks.clips.recognition import recognise_clip
from dsn_speech.tasks.clips.scores import score_clips
from dsn_speech.tasks.clips.suggestions import needs_every_clip, on_encoder, on_spectra
from dsn_speech.tasks.clips.training import ClipTraining
from dsn_speech.tasks.dataset import front_end_for, prepared_corpus, requested_corpus
from dsn_speech.tasks.scored_set import choose_scored_set
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.sizing import labelled_minutes, suitable_rate
from dsn_speech.tasks.task import EvaluationRequest, PredictOptions, Task, TrainingRequest


class ClipTask(Task[ClipDecoder]):
    def suggest_recipe(self, corpus: Corpus, asked: Recipe, base: str | None) -> dict[str, Any]:
        minutes = labelled_minutes(corpus)
        if is_pretrained(asked.features):
            tables = on_encoder(minutes, asked.features)
        else:
            tables = on_spectra(minutes, suitable_rate(corpus))
        reading = asdict(asked.corpus) | {"refit": needs_every_clip(corpus)}
        return {"base": base or "", "corpus": reading, **tables}

    def set_up(self, request: TrainingRequest) -> ClipTraining:
        front_end = front_end_for(request.recipe, request.base, request.progress)
        front_end.medium.require_audio("finding the speech in clips")
        corpus = prepared_corpus(
            request, front_end, requested_corpus(request, front_end, CLIP_LAYOUTS)
        )
        return ClipTraining(request, corpus, front_end)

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

    def thresholds(self, model: Model[ClipDecoder]) -> dict[str, float]:
        return {label: 0.5 for label in model.labels if label not in BACKGROUND_CLASSES}

    def pack_decoder(self, decoder: ClipDecoder) -> Packed:
        return Packed({}, asdict(decoder))

    def unpack_decoder(self, model: Model[None], about: Any, arrays: Arrays) -> ClipDecoder:
        decoder = validated(ClipDecoder, about)
        background = {decoder.quiet, decoder.other}
        require(len(background) == 2 and max(background) < len(model.labels), "no such background")
        require(background.issuperset(decoder.rejects), "rejects a class that is not background")
        require(len(decoder.rejects) < len(model.labels), "rejects every class")
        return decoder
