"""The phone task."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Annotated, Any

from dsn_speech.core.constraints import Between
from dsn_speech.core.errors import DsnError, require
from dsn_speech.core.phone_sets import CMU, silence_of
from dsn_speech.core.records import SPLITS, Prediction, Word
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import FeatureSettings, Recipe
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.readers.layouts import TIMED_LAYOUTS
from dsn_speech.corpora.splits import with_chosen_test_set
from dsn_speech.decoding.phones import UNCALIBRATED, PhoneDecoder
from dsn_speech.frontends.front_end import Recording
from dsn_speech.frontends.kinds import is_pretrained
from dsn_speech.model.container import Packed
from dsn_speech.model.file import read_model, validated
from dsn_speech.model.model import Model
from dsn_speech.networks.packing import Arrays
from dsn_speech.tasks.dataset import Dataset, front_end_for, prepared_corpus, requested_corpus
from dsn_speech.tasks.phones.aligning.aligner import Aligner
from dsn_speech.tasks.phones.aligning.bootstrap import time_transcripts
from dsn_speech.tasks.phones.aligning.refining import Refiner
from dsn_speech.tasks.phones.aligning.spelling import Spelling
from dsn_speech.tasks.phones.aligning.timing import aligned_files, timed_corpus
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.tasks.phones.english import in_cmu_phones, with_silence_of
from dsn_speech.tasks.phones.recognition import recognise_phones
from dsn_speech.tasks.phones.scores import score_phones
from dsn_speech.tasks.phones.suggestions import FEW_MINUTES, on_encoder, on_spectra
from dsn_speech.tasks.phones.training import PhoneTraining
from dsn_speech.tasks.scored_set import ScoredSet, choose_scored_set
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.sizing import labelled_minutes, suitable_rate
from dsn_speech.tasks.task import EvaluationRequest, PredictOptions, Task, TrainingRequest

_DECODER_ARRAYS = ("log_priors", "log_bigram", "calibration")
_REFINER = "decoder.refiner."

_Weight = Annotated[float, Between(-1e4, 1e4)]


@dataclass(frozen=True)
class _DecoderWeights:
    prior_weight: _Weight
    bigram_weight: _Weight
    phone_bonus: _Weight
    pause_bonus: _Weight = 0.0


class PhoneTask(Task[PhoneDecoder]):
    def suggest_recipe(
        self, corpus: Corpus, asked: Recipe, base: str | None, changed: Collection[str]
    ) -> dict[str, Any]:
        minutes = labelled_minutes(corpus)
        if is_pretrained(asked.features):
            return {
                "base": base or "",
                "labels": {"fit_refiner": True},
                **on_encoder(minutes, asked.features),
            }
        rate = suitable_rate(corpus)
        is_small = minutes < FEW_MINUTES
        if base is None and is_small and rate == 16000 and asked.features == FeatureSettings():
            english = read_model("english", self.unpack_decoder)
            # Not if it was trained on these very recordings, which would flatter the score.
            if not english.trained_on.overlaps(corpus.utterances, corpus.medium):
                base = "english"
        return {"base": base or "", "labels": {"fit_refiner": True}, **on_spectra(minutes, rate)}

    def set_up(self, request: TrainingRequest) -> PhoneTraining:
        front_end = front_end_for(request.recipe, request.base, request.progress)
        augment = request.recipe.augment
        if augment.copies or augment.pauses or augment.repeats:
            front_end.medium.require_audio("augmentation")
        corpus = requested_corpus(request, front_end, TIMED_LAYOUTS)
        aligned: Sequence[Sequence[Aligned]] = ()
        if any(u.transcript for u in corpus.utterances):
            corpus = with_chosen_test_set(corpus, request.recipe.corpus)
            english = read_model("english", self.unpack_decoder)
            corpus, aligned = time_transcripts(corpus, english, request.runtime, request.progress)
        dataset = Dataset.load(request, prepared_corpus(request, front_end, corpus), front_end)
        return PhoneTraining(dataset, request.recipe.labels, request.progress, aligned)

    def evaluate(
        self, model: Model[PhoneDecoder], request: EvaluationRequest
    ) -> tuple[Scores, list[str]]:
        def with_times(corpus: Corpus) -> Corpus:
            if not (untimed := [u for u in corpus.utterances if u.transcript]):
                return corpus
            files = aligned_files(model, untimed, request.runtime, request.progress)
            silence = silence_of(model.labels) or "sil"
            return timed_corpus(corpus, chain.from_iterable(files), silence, (*SPLITS, ""))

        chosen = choose_scored_set(model, request, TIMED_LAYOUTS, with_times)
        chosen = ScoredSet(with_silence_of(chosen.corpus, model.labels), chosen.name)
        if set(model.labels) == CMU:
            chosen = ScoredSet(in_cmu_phones(chosen.corpus), chosen.name)
        features = chosen.features(model, request)
        scores = score_phones(model, features, chosen.about(), request.runtime, boundaries=True)
        return scores, chosen.corpus.findings.remarks()

    def check_options(self, options: PredictOptions) -> None:
        if options.top > 1:
            raise DsnError(
                "`top` needs a clip model. For every phone's probability, use `posteriors`."
            )
        if options.find or options.threshold is not None:
            raise DsnError(
                "`find` and `threshold` need a clip model, and this one labels phones. "
                "Give another `model`."
            )

    def predict(
        self,
        model: Model[PhoneDecoder],
        recordings: Sequence[Recording],
        options: PredictOptions,
        runtime: Runtime,
    ) -> list[Prediction]:
        return recognise_phones(model, recordings, runtime)

    def aligner(
        self, model: Model[PhoneDecoder], words: Iterable[Word], runtime: Runtime
    ) -> Aligner:
        return Aligner(model, Spelling(model.labels, words), runtime)

    def pack_decoder(self, decoder: PhoneDecoder) -> Packed:
        about = asdict(decoder)
        arrays = {f"decoder.{name}": about.pop(name) for name in _DECODER_ARRAYS}
        arrays |= {_REFINER + name: array for name, array in about.pop("refiner").items()}
        if not decoder.pause_bonus:
            del about["pause_bonus"]
        return Packed(arrays, about)

    def unpack_decoder(self, model: Model[None], about: Any, arrays: Arrays) -> PhoneDecoder:
        priors, bigram, calibration = (arrays[f"decoder.{name}"] for name in _DECODER_ARRAYS)
        require(priors.shape == (model.network.n_outputs,), "priors do not fit")
        require(bigram.shape == (len(model.labels), len(model.labels)), "bigram does not fit")
        require(calibration.shape == UNCALIBRATED.shape, "calibration does not fit")
        refiner = {k.removeprefix(_REFINER): v for k, v in arrays.items() if k.startswith(_REFINER)}
        if refiner:
            Refiner.unpack(refiner, model.labels)
        weights = asdict(validated(_DecoderWeights, about))
        return PhoneDecoder(priors, bigram, calibration, **weights, refiner=refiner)
