"""Choosing what a stored model is scored on: read as in training, and without what it has seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from dsn_speech.core.errors import DsnError
from dsn_speech.core.settings import NEED_NO_DICTIONARY, CorpusSettings
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.corpora.findings import Log
from dsn_speech.corpora.readers.layouts import Layouts
from dsn_speech.corpora.readers.named_clips import NoMatchError
from dsn_speech.corpora.reading import read_corpus
from dsn_speech.formats.audio import NoChannelError
from dsn_speech.formats.tiers import MissingTierError
from dsn_speech.frontends.feature_set import FeatureSet, compute_features
from dsn_speech.model.model import Model
from dsn_speech.model.provenance import TrainingAudio
from dsn_speech.tasks.task import EvaluationRequest

_OPTION_AT_FAULT = {MissingTierError: "tier", NoMatchError: "pattern", NoChannelError: "channel"}


class ScoredSet(NamedTuple):
    """`corpus` holds only what is to be scored. `name` is a split's, or says what else it is."""

    corpus: Corpus
    name: str

    def features(self, model: Model[Any], request: EvaluationRequest) -> FeatureSet:
        utterances = self.corpus.in_short_utterances().utterances
        front_end = model.front_end.to(request.runtime.device)
        features = compute_features(utterances, front_end, progress=request.progress)
        model.require_width(features.rows, request.data)
        return features

    def about(self) -> dict[str, str]:
        return {"set": self.corpus.set_names.get(self.name, self.name)}


def choose_scored_set(
    model: Model[Any],
    request: EvaluationRequest,
    layouts: Layouts,
    with_times: Callable[[Corpus], Corpus] = lambda corpus: corpus,
) -> ScoredSet:
    """By default: the test set, or else all, less what the model was trained on.

    Args:
        with_times: Aligns the transcripts in that set.
    """
    corpus = _read_as_in_training(model, request, layouts)
    corpus.raise_first_problem()
    asked = request.split
    if asked == "test" and not corpus.split("test"):
        asked = ""  # The run chose its own, and it is what the model was not trained on.
    name = asked or ("test" if corpus.split("test") else "all")
    if name != "all":
        corpus = corpus.holding(corpus.split(name))
    if not corpus.utterances:
        raise DsnError(
            f"has no folder or list for a {name} set, and the one that training chose is not kept. "
            "Leave out `split`, or use `split='all'`.",
            request.data,
        )
    corpus = with_times(corpus)
    if not corpus.utterances:
        raise DsnError("has no transcript that its audio can hold. Check them.", request.data)
    if not asked:
        return _without_trained_on(ScoredSet(corpus, name), model.trained_on)
    if name in ("all", "test") and model.trained_on.overlaps(corpus.utterances, corpus.medium):
        corpus = corpus.noted(
            "The model was trained or tuned on some or all of this, so it is not a test. Without "
            "`split`, that speech is left out."
        )
    return ScoredSet(corpus, name)


def _without_trained_on(whole: ScoredSet, trained_on: TrainingAudio) -> ScoredSet:
    corpus, name = whole
    remainders = trained_on.left_out_of(corpus.utterances, corpus.medium)
    if not any(u.segments for u in remainders):
        note = "The model was trained or tuned on all of this, so it is not a test."
        return ScoredSet(corpus.noted(note), "seen in training")
    log = Log()
    for remainder, u in zip(remainders, corpus.utterances, strict=True):
        if remainder != u:
            log.count("recordings hold trained-on speech, which is not scored", u.id)
            if name == "all":
                name = "held out"
    return ScoredSet(corpus.holding(u for u in remainders if u.segments).logged(log), name)


def reading_to_remember(settings: CorpusSettings) -> dict[str, str]:
    """What a model keeps of the way that its corpus was read."""
    reading = {"tier": settings.tier, "pattern": settings.pattern, "empty": settings.empty}
    if settings.channel:
        reading["channel"] = str(settings.channel)
    if settings.transcripts in NEED_NO_DICTIONARY:
        reading["transcripts"] = settings.transcripts
    return reading


def with_trainings_transcripts(settings: CorpusSettings, model: Model[Any]) -> CorpusSettings:
    """A model that learnt from phones or letters reads them, unless it is told otherwise."""
    kind = model.reading.get("transcripts")
    if settings.transcripts != "auto" or settings.dictionary or kind not in NEED_NO_DICTIONARY:
        return settings
    return replace(settings, transcripts=cast(Any, kind))


def _read_as_in_training(model: Model[Any], request: EvaluationRequest, layouts: Layouts) -> Corpus:
    """Options that were not given are those of training, unless they fit none of this corpus.

    One that fits only a part is an error. Reading the rest in another way would mix two kinds
    of label in one score.
    """
    settings = with_trainings_transcripts(request.settings, model)
    if settings.empty == "auto" and (empty := model.reading.get("empty")) in ("silence", "ignore"):
        settings = replace(settings, empty=cast(Any, empty))
    remembered: dict[str, Any] = {
        key: int(value) if key == "channel" else value
        for key in ("tier", "pattern", "channel")
        if (value := model.reading.get(key)) and not getattr(settings, key)
    }
    medium = model.front_end.medium
    notes = []
    while True:
        corpus = None
        faults: Sequence[DsnError]
        try:
            trained = replace(settings, **remembered)
            corpus = read_corpus(
                request.data, trained, medium, layouts, model.label_map, model.labels
            )
            faults = () if corpus.utterances else corpus.findings.problems
        except NoMatchError as error:
            faults = [error]
        unfit = {_OPTION_AT_FAULT.get(type(fault)) for fault in faults} & remembered.keys()
        if not unfit:
            break
        for key in sorted(map(str, unfit)):
            notes.append(
                f"Training's `{key}` {remembered.pop(key)} fits none of these files, so they are "
                "read without it."
            )
    if corpus is None:
        raise faults[0]
    if "channel" in remembered:
        notes.append(f"Channel {remembered['channel']} is read, as in training.")
    return corpus.noted(*notes)
