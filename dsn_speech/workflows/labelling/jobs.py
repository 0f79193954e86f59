"""Labelling files one after another. A bad file yields its error, and the rest go on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Prediction
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.tasks.registry import TASKS
from dsn_speech.tasks.task import PredictOptions
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.labelling.destinations import OutputOptions
from dsn_speech.workflows.labelling.filling import Filler
from dsn_speech.workflows.labelling.inputs import find_recordings
from dsn_speech.workflows.labelling.review import Review
from dsn_speech.workflows.labelling.writing import Labelled, Writer

Result = Labelled | DsnError | Review


def classify_recordings(
    classifier: Classifier,
    places: Sequence[Path],
    reading: CorpusSettings,
    writing: OutputOptions,
    progress: Progress,
    *,
    threshold: float | None,
    find: bool,
) -> Iterator[Result]:
    """`places` are recordings, and folders of them."""
    model = classifier.trained
    TASKS[model.task].check_options(PredictOptions(threshold, find, writing.top))
    channel = reading.channel or None
    inputs = find_recordings(places, reading, model.front_end.medium, with_labels=writing.fill)
    filler = Filler(inputs, classifier, reading) if writing.fill else None
    writer = Writer(classifier, inputs.names, writing, channel, filler)
    for note in inputs.notes(filler.own.files_read if filler else ()):
        progress.say(f"note: {note}")
    predictions = classifier.classify_files(
        inputs.names, threshold=threshold, find=find, channel=channel
    )
    yield from written(chain(inputs.faults, predictions), writer, progress)
    yield writer.review(progress)


def written(
    predictions: Iterable[Prediction | DsnError], writer: Writer, progress: Progress
) -> Iterator[Labelled | DsnError]:
    """Each is written, and its notes or its error are reported."""
    for prediction in predictions:
        result: Labelled | DsnError
        try:
            result = prediction if isinstance(prediction, DsnError) else writer.write(prediction)
        except DsnError as error:
            result = error
        report(result, progress)
        yield result


def report(result: Labelled | DsnError, progress: Progress) -> None:
    if isinstance(result, DsnError):
        progress.say(f"error: {result}")
        return
    for note in result.prediction.notes:
        progress.say(f"note: {result.prediction.file}: {note}")
