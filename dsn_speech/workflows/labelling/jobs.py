"""Labelling files one after another. A bad file yields its error, and the rest go on."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Source
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.label_files import read_phone_sequence
from dsn_speech.tasks.registry import TASKS
from dsn_speech.tasks.task import PredictOptions
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.labelling.destinations import OutputOptions
from dsn_speech.workflows.labelling.filling import Filler
from dsn_speech.workflows.labelling.inputs import find_recordings
from dsn_speech.workflows.labelling.writing import Labelled, Writer


def classify_recordings(
    classifier: Classifier,
    places: Sequence[Path],
    reading: CorpusSettings,
    writing: OutputOptions,
    progress: Progress,
    *,
    threshold: float | None,
    find: bool,
) -> Iterator[Labelled | DsnError]:
    """`places` are recordings, and folders of them."""
    model = classifier.trained
    TASKS[model.task].check_options(PredictOptions(threshold, find, writing.top))
    channel = reading.channel or None
    inputs = find_recordings(places, model.front_end.medium)
    filler = Filler(inputs.names, classifier, reading) if writing.fill else None
    writer = Writer(classifier, inputs.names, writing, channel, filler)
    for note in inputs.notes(set(filler.label_files.values()) if filler else ()):
        progress.say(f"note: {note}")
    predictions = classifier.classify_files(
        inputs.names, threshold=threshold, find=find, channel=channel
    )
    for prediction in chain(inputs.faults, predictions):
        result: Labelled | DsnError
        try:
            result = prediction if isinstance(prediction, DsnError) else writer.write(prediction)
        except DsnError as error:
            result = error
        _report(result, progress)
        yield result


def align_file(
    classifier: Classifier,
    audio: Path,
    phones: str,
    reading: CorpusSettings,
    writing: OutputOptions,
    progress: Progress,
    *,
    pauses: bool,
) -> Labelled:
    """`phones` are typed out, or name a label file or a text file."""
    model = classifier.trained
    channel = reading.channel or None
    writer = Writer(classifier, {audio: Path(audio.stem)}, writing, channel)
    extent = model.front_end.medium.extent(Source(audio, channel=reading.channel_index))
    trained_tier = model.reading.get("tier", "")
    sequence, notes = read_phone_sequence(phones, reading, trained_tier, classifier.labels, extent)
    for note in notes:
        progress.say(f"note: {note}")
    labelled = writer.write(classifier.align(audio, sequence, pauses=pauses, channel=channel))
    _report(labelled, progress)
    return labelled


def _report(result: Labelled | DsnError, progress: Progress) -> None:
    if isinstance(result, DsnError):
        progress.say(f"error: {result}")
        return
    for note in result.prediction.notes:
        progress.say(f"note: {result.prediction.file}: {note}")
