"""The clip task."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dsn_speech.core.errors import DsnError, require
from dsn_speech.core.records import BACKGROUND_CLASSES, OTHER_SPEECH, Prediction
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.readers.layouts import CLIP_LAYOUTS
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.decoding.keywords import KeywordDecoder
from dsn_speech.frontends.front_end import Recording
from dsn_speech.frontends.kinds import is_pretrained
from dsn_speech.model.container import Packed
from dsn_speech.model.file import validated
from dsn_speech.model.model import Model
from dsn_speech.networks.packing import Arrays
from dsn_speech.tasks.clips.keywords.sampling import LONGEST_KEYWORD_SECONDS, sample_classes
from dsn_speech.tasks.clips.keywords.training import KeywordTraining
from dsn_speech.tasks.clips.live import ClipSearch
from dsn_speech.tasks.clips.recognition import AnyDecoder, recognise_clip
from dsn_speech.tasks.clips.scores import score_clips
from dsn_speech.tasks.clips.suggestions import (
    for_keywords,
    needs_every_clip,
    on_encoder,
    on_spectra,
    suit_detectors,
)
from dsn_speech.tasks.clips.training import ClipTraining
from dsn_speech.tasks.dataset import front_end_for, prepared_corpus, requested_corpus
from dsn_speech.tasks.scored_set import choose_scored_set
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.sizing import labelled_minutes, suitable_rate
from dsn_speech.tasks.task import EvaluationRequest, PredictOptions, Task, TrainingRequest

_TAKEN_FOR_WORDS = (
    "The classes are taken for words, so other speech and sound gets no label. If they are "
    "speakers, emotions or sounds, pass `classes='other'`."
)
_TAKEN_FOR_OTHER = (
    "The classes are taken for speakers, emotions or sounds, so any sound but silence gets one of "
    f"them. If they are words or phrases of up to {LONGEST_KEYWORD_SECONDS} s, pass "
    "`classes='words'`."
)
_WITHOUT_DETECTORS = (
    "false alarms are measured only for words on the default encoder or with `encoder='none'`, "
    "with no `base` and no other model or features keys"
)


class ClipTask(Task[AnyDecoder]):
    def suggest_recipe(
        self, corpus: Corpus, asked: Recipe, base: str | None, changed: Collection[str]
    ) -> dict[str, Any]:
        settings = asked.corpus
        sample = sample_classes(corpus, settings.words)
        if settings.classes == "auto":
            are_words = sample.sounds_like_words or settings.words or settings.false_alarms
            settings = replace(settings, classes="words" if are_words else "other")
        minutes = labelled_minutes(corpus)
        if settings.classes == "words" and suit_detectors(asked, base, changed):
            tables = for_keywords(asked.features, corpus, sample.seconds)
        elif is_pretrained(asked.features):
            tables = on_encoder(minutes, asked.features, settings.classes)
        else:
            tables = on_spectra(minutes, suitable_rate(corpus))
        reading = asdict(settings) | {"refit": needs_every_clip(corpus)}
        return {"base": base or "", "corpus": reading, **tables}

    def set_up(self, request: TrainingRequest) -> ClipTraining:
        recipe = request.recipe
        if recipe.corpus.false_alarms and recipe.corpus.classes == "other":
            raise DsnError("only words have false alarms. Drop `false_alarms` or `classes`.")
        if recipe.corpus.false_alarms and not recipe.model.fits_detectors:
            raise DsnError(f"{_WITHOUT_DETECTORS}. Drop `false_alarms`, or the other option.")
        front_end = front_end_for(recipe, request.base, request.progress)
        front_end.medium.require_audio("finding the speech in clips")
        corpus = requested_corpus(request, front_end, CLIP_LAYOUTS)
        kind = {"words": [_TAKEN_FOR_WORDS], "other": [_TAKEN_FOR_OTHER], "auto": []}
        corpus = prepared_corpus(request, front_end, corpus.noted(*kind[recipe.corpus.classes]))
        if recipe.model.fits_detectors:
            return KeywordTraining(request, corpus, front_end)
        if recipe.corpus.classes == "words":
            corpus = corpus.noted(f"A search may find many words in error: {_WITHOUT_DETECTORS}.")
        if recipe.corpus.classes != "other" and OTHER_SPEECH not in corpus.label_counts("test"):
            corpus = corpus.noted(
                f"Rejection is untested: the test set has no {OTHER_SPEECH} clips, "
                "so other words may be taken for these."
            )
        return ClipTraining(request, corpus, front_end)

    def evaluate(
        self, model: Model[AnyDecoder], request: EvaluationRequest
    ) -> tuple[Scores, list[str]]:
        # One folder of clips is enough to score, as it is to train one keyword.
        request = replace(request, settings=replace(request.settings, classes="words"))
        chosen = choose_scored_set(model, request, CLIP_LAYOUTS)
        scores = score_clips(
            model, chosen.features(model, request), chosen.about(), request.runtime
        )
        return scores, chosen.corpus.findings.remarks()

    def predict(
        self,
        model: Model[AnyDecoder],
        recordings: Sequence[Recording],
        options: PredictOptions,
        runtime: Runtime,
    ) -> list[Prediction]:
        all_posteriors = model.posteriors([recording.features for recording in recordings], runtime)
        return [
            recognise_clip(model, recording, posteriors, options)
            for recording, posteriors in zip(recordings, all_posteriors, strict=True)
        ]

    def thresholds(self, model: Model[AnyDecoder]) -> dict[str, float]:
        return {
            label: model.decoder.threshold(number)
            for number, label in enumerate(model.labels)
            if label not in BACKGROUND_CLASSES
        }

    def live_search(
        self, model: Model[AnyDecoder], runtime: Runtime, threshold: float | None
    ) -> ClipSearch:
        return ClipSearch(model, runtime, threshold)

    def pack_decoder(self, decoder: AnyDecoder) -> Packed:
        return Packed({}, asdict(decoder))

    def unpack_decoder(self, model: Model[None], about: Any, arrays: Arrays) -> AnyDecoder:
        decoder: AnyDecoder
        if "chosen" in about:
            decoder = validated(KeywordDecoder, about)
            points = (decoder.chosen, *decoder.curve)
            counts = {len(decoder.lengths), *(len(point.thresholds) for point in points)}
            require(counts == {len(model.labels)}, "thresholds do not fit")
            shapes = ((0,), (len(model.labels) + 1, len(model.labels)))
            require(np.shape(decoder.clip_weights) in shapes, "clip weights do not fit")
            require(decoder.step == model.network.period, "the step does not fit")
        else:
            decoder = validated(ClipDecoder, about)
        background = {decoder.quiet, decoder.other}
        require(len(background) == 2 and max(background) < len(model.labels), "no such background")
        require(background.issuperset(decoder.rejects), "rejects a class that is not background")
        require(len(decoder.rejects) < len(model.labels), "rejects every class")
        return decoder
