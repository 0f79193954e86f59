"""Scoring a stored model on a labelled corpus."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import CMU, cmu_phone, english_phones, is_sampa, to_cmu
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.core.runtime import CPU, Runtime
from dsn_speech.core.settings import CorpusSettings, FeatureSettings
from dsn_speech.corpora.clips import NoMatchError
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.layouts import cut_long_recordings, read_corpus
from dsn_speech.formats.audio import NoChannelError
from dsn_speech.formats.tiers import MissingTierError
from dsn_speech.frontends.feature_set import featurise
from dsn_speech.model.model import Model
from dsn_speech.model.provenance import any_heard, unheard
from dsn_speech.tasks.clips import score_clips
from dsn_speech.tasks.phone_scores import score_phones
from dsn_speech.tasks.scoring import Scores
from dsn_speech.tasks.vectors import VectorTask

_OPTION_AT_FAULT = {MissingTierError: "tier", NoMatchError: "pattern", NoChannelError: "channel"}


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
    elif split in ("all", "test") and any_heard(model, corpus.utterances):
        corpus.notes.append(
            "The model was trained or tuned on some or all of this, so it is not a test. Without "
            "--split, that speech is left out."
        )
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
    """Options that were not given are those of training, unless they fit none of this corpus.

    One that fits only a part is an error. Reading the rest in another way would mix two kinds
    of label in one score.
    """
    if settings.empty == "auto" and (empty := model.reading.get("empty")) in ("silence", "ignore"):
        settings = replace(settings, empty=cast(Any, empty))
    remembered: dict[str, Any] = {
        key: int(value) if key == "channel" else value
        for key in ("tier", "pattern", "channel")
        if (value := model.reading.get(key)) and not getattr(settings, key)
    }
    notes = []
    while True:
        corpus = None
        try:
            trained = replace(settings, **remembered)
            corpus = read_corpus(place, trained, features, model.task, model.label_map)
            faults = [] if corpus.utterances else corpus.problems
        except NoMatchError as error:
            faults = [error]
        unfit = {_OPTION_AT_FAULT.get(type(fault)) for fault in faults} & remembered.keys()
        if not unfit:
            break
        for key in sorted(map(str, unfit)):
            notes.append(
                f"Training's --{key} {remembered.pop(key)} fits none of these files, so they are "
                "read without it."
            )
    if corpus is None:
        raise faults[0]
    if "channel" in remembered:
        notes.append(f"Channel {remembered['channel']} is read, as in training.")
    corpus.notes += notes
    return corpus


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
    labels = corpus.label_counts()
    if not CMU.issuperset(labels) and not is_sampa(labels):
        # ARPAbet is left to `to_cmu`, which needs TIMIT's closures as they are.
        ipa = english_phones([label for label in labels if cmu_phone(label) not in CMU])
        for place, u in enumerate(corpus.utterances):
            respelled = [replace(s, label=ipa.get(s.label, s.label)) for s in u.segments]
            corpus.utterances[place] = replace(u, segments=to_cmu(respelled))
        corpus.notes.append(
            "The labels were mapped to the model's CMU phones, where they have one."
        )
        corpus.set_names = {}
