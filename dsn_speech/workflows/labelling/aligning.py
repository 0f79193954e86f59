"""`align` on files: one recording's known phones, or any number of transcripts."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Prediction, Source
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.label_files import read_phone_sequence
from dsn_speech.corpora.readers.for_aligning import read_transcribed
from dsn_speech.corpora.words.lexicon import unknown_words, unknown_words_note
from dsn_speech.decoding.graph import LENIENT
from dsn_speech.tasks.phones.aligning.predictions import file_prediction, has_several_speakers
from dsn_speech.tasks.phones.aligning.transcripts import align_recordings
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.labelling.destinations import OutputOptions
from dsn_speech.workflows.labelling.inputs import names_in_corpus
from dsn_speech.workflows.labelling.jobs import Result, report, written
from dsn_speech.workflows.labelling.writing import Writer


@dataclass(frozen=True)
class AlignRequest:
    """The arguments of `align`. With neither `phones` nor `text`, transcripts are looked for."""

    audio: Path
    phones: str | None
    text: str | None
    pauses: bool
    threshold: float | None


def align_audio(
    classifier: Classifier,
    request: AlignRequest,
    reading: CorpusSettings,
    writing: OutputOptions,
    progress: Progress,
) -> Iterable[Result]:
    if request.phones is None:
        return _align_transcripts(classifier, request, reading, writing, progress)
    if request.text is not None or reading.expects_transcripts or request.threshold is not None:
        raise DsnError(
            "the phones are given, so `text`, `dictionary`, `transcripts` and `threshold` have no "
            "use. Drop the phones, or those."
        )
    audio = request.audio
    if os.path.isdir(audio):  # noqa: PTH112 (Path.is_dir fails on a long name)
        raise DsnError("is a folder, whose transcripts lie in it. Leave out the phones.", audio)
    model = classifier.trained
    channel = reading.channel or None
    writer = Writer(classifier, {audio: Path(audio.stem)}, writing, channel)
    extent = model.front_end.medium.extent(Source(audio, channel=reading.channel_index))
    tier = model.reading.get("tier", "")
    phones, notes = read_phone_sequence(request.phones, reading, tier, classifier.labels, extent)
    for note in notes:
        progress.say(f"note: {note}")
    prediction = classifier.align(audio, phones, pauses=request.pauses, channel=channel)
    labelled = writer.write(prediction)
    report(labelled, progress)
    return [labelled]


def _align_transcripts(
    classifier: Classifier,
    request: AlignRequest,
    reading: CorpusSettings,
    writing: OutputOptions,
    progress: Progress,
) -> Iterator[Result]:
    threshold = request.threshold
    reader = classifier.transcript_reader(reading, threshold)
    corpus = read_transcribed(
        request.audio, request.text, reading, classifier.trained.front_end.medium
    )
    for remark in corpus.findings.remarks():
        progress.say(f"note: {remark}")
    utterances = list(map(reader.with_words, corpus.utterances))
    words = [word for u in utterances for word in u.words]
    aligner = reader.aligner_for(words, pauses=request.pauses)
    writer = Writer(classifier, names_in_corpus(utterances), writing, reading.channel or None)
    unknown = unknown_words(words)
    for note in aligner.spelling.notes():
        progress.say(f"note: {note}")
    by_name = has_several_speakers(utterances)

    def predictions() -> Iterator[Prediction | DsnError]:
        yield from corpus.findings.problems
        progress.begin("aligning", len({u.source.path for u in utterances}))
        for aligned in align_recordings(aligner, utterances, lambda u: LENIENT):
            if isinstance(aligned, DsnError):
                yield aligned
                continue
            try:
                yield file_prediction(aligned, by_name=by_name, threshold=threshold)
            except DsnError as misfit:
                yield misfit
            progress.step()

    yield from written(predictions(), writer, progress)
    if unknown:
        cure = "Each is timed as one spn. Add them with `dictionary`."
        progress.say(f"note: {unknown_words_note(unknown)} {cure}")
    yield writer.review(progress, unknown)
