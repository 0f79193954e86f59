"""`evaluate`: scoring a trained model on a labelled corpus."""

from dsn_speech.core.errors import DsnError, suggest
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import SPLITS
from dsn_speech.core.runtime import choose_runtime
from dsn_speech.tasks.registry import TASKS
from dsn_speech.tasks.task import EvaluationRequest
from dsn_speech.workflows.classifier import Classifier, classifier_for
from dsn_speech.workflows.options import Place, as_path, corpus_settings, with_keywords_checked
from dsn_speech.workflows.progress_bar import reporter
from dsn_speech.workflows.results import Evaluation


@with_keywords_checked
def evaluate(
    data: Place,
    model: Classifier | Place | None = None,
    *,
    split: str | None = None,
    tier: str = "",
    map: Place | None = None,
    empty: str = "auto",
    pattern: str = "",
    transcripts: str = "auto",
    dictionary: Place | None = None,
    channel: int | None = None,
    encoding: str = "",
    device: str = "auto",
    progress: bool | Progress = True,
) -> Evaluation:
    """Score a model on labelled recordings.

    Args:
        data: A corpus's folder, or a CSV manifest.
        model: A classifier, a model file or a run folder. By default, the ready English model.
        split: "train", "dev", "test" or "all". By default the test set, or else all, less what
            the model was trained on.
        tier, map, empty, pattern, transcripts, dictionary, channel, encoding: As for `check`.
            By default, as in training.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        progress: Whether to report on standard error.
    """
    place = as_path(data, "data")
    splits = (*SPLITS, "all")
    if split and split not in splits:
        raise DsnError(f"unknown `split` {split!r}. {suggest(str(split), splits)}")
    settings = corpus_settings(
        tier=tier,
        map=map,
        empty=empty,
        pattern=pattern,
        transcripts=transcripts,
        dictionary=dictionary,
        channel=channel,
        encoding=encoding,
    )
    runtime = choose_runtime(device)
    with reporter(progress) as report:
        if model is None:
            report.say("scoring the ready English model. For your own, give `model`.")
        trained = classifier_for(model, device).trained
        request = EvaluationRequest(place, settings, split or "", runtime, report)
        scores, notes = TASKS[trained.task].evaluate(trained, request)
    return Evaluation(
        **vars(scores.summary()),
        preset=trained.preset,
        front_end=trained.front_end.name,
        notes=notes,
    )
