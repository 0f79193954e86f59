"""Scoring a stored model on a labelled corpus."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.layouts import cut_long_recordings, read_corpus
from dsn_speech.errors import DsnError
from dsn_speech.feature_cache import featurise
from dsn_speech.heard import unheard
from dsn_speech.model import Model
from dsn_speech.phone_sets import CMU, english_spelling, to_cmu
from dsn_speech.progress import QUIET, Progress
from dsn_speech.runtime import CPU, Runtime
from dsn_speech.scoring import Scores
from dsn_speech.settings import CorpusSettings, FeatureSettings
from dsn_speech.tasks.clips import score_clips
from dsn_speech.tasks.phone_scores import score_phones
from dsn_speech.tasks.vectors import VectorTask


def evaluate(
    model: Model,
    place: Path,
    settings: CorpusSettings,
    split: str = "",
    runtime: Runtime = CPU,
    progress: Progress = QUIET,
) -> dict[str, Any]:
    """Score `split`. By default: the test set, or else all, less what the model has heard."""
    if model.front_end is None:
        return _summary(
            model,
            VectorTask(place, runtime).score(model, split if split in ("train", "dev") else "test"),
            [],
        )
    corpus = _read_as_in_training(place, settings, model, model.front_end.settings)
    corpus.require_sound()
    if split == "test" and not corpus.split("test"):
        split = ""  # The run chose its own, and it is what the model has not heard.
    name = split or ("test" if corpus.split("test") else "all")
    if name != "all":
        corpus.utterances = corpus.split(name)
    if not corpus.utterances:
        raise DsnError(
            f"has no folder or list for a {name} set, and the one that training chose is not kept. "
            "Leave out --split, or use --split all.",
            place,
        )
    labels = corpus.label_counts().total()
    if not split and not _leave_out_heard(corpus, model):
        name = "seen in training"
        corpus.notes.append("The model was trained or tuned on all of this, so it is not a test.")
    elif name == "all" and corpus.label_counts().total() < labels:
        name = "held out"
    if set(model.labels) == CMU:
        _map_to_cmu(corpus)
    cut_long_recordings(corpus)
    featured = featurise(corpus.utterances, model.front_end.to(runtime.device), progress=progress)
    if featured.frames.features.rows.shape[1] != (
        width := len(model.network.blocks[0].views[0].mean)
    ):
        raise DsnError(
            f"has features of another size. Give the {width} values a frame that the model was "
            "trained on.",
            place,
        )
    scores = (
        score_clips(model, featured, runtime)
        if model.task == "clips"
        else score_phones(model, featured, runtime, boundaries=True)
    )
    scores.about["set"] = corpus.set_names.get(name, name)
    return _summary(model, scores, corpus.remarks())


def _read_as_in_training(
    place: Path, settings: CorpusSettings, model: Model, features: FeatureSettings
) -> Corpus:
    """Options that were not given are those of training, as far as they fit this corpus."""
    if settings.empty == "auto" and (empty := model.reading.get("empty")) in ("silence", "ignore"):
        settings = replace(settings, empty=cast(Any, empty))
    trained = replace(
        settings,
        tier=settings.tier or model.reading.get("tier", ""),
        pattern=settings.pattern or model.reading.get("pattern", ""),
    )
    with suppress(DsnError):
        corpus = read_corpus(place, trained, features, model.task, model.label_map)
        if trained == settings or not corpus.problems:
            return corpus
    return read_corpus(place, settings, features, model.task, model.label_map)


def _summary(model: Model, scores: Scores, notes: list[str]) -> dict[str, Any]:
    return scores.summary() | {"preset": model.preset, "notes": notes}


def _leave_out_heard(corpus: Corpus, model: Model) -> bool:
    """False, with nothing left out, if the model was trained or tuned on all of it."""
    fresh = unheard(model, corpus.utterances)
    if not any(u.segments for u in fresh):
        return False
    for u, before in zip(fresh, corpus.utterances, strict=True):
        if u != before:
            corpus.left_out["recordings hold trained-on speech, which is not scored"].append(u.id)
    corpus.utterances = [u for u in fresh if u.segments]
    return True


def _map_to_cmu(corpus: Corpus) -> None:
    labels = list(corpus.label_counts().elements())
    if not CMU.issuperset(labels) and (spell := english_spelling(labels)):
        corpus.utterances = [
            replace(u, segments=to_cmu([replace(s, label=spell(s.label)) for s in u.segments]))
            for u in corpus.utterances
        ]
        corpus.notes.append("The labels were mapped to the model's CMU phones.")
        corpus.set_names = {}
