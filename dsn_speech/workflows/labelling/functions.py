"""`classify` and `align`, as Python calls them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Prediction
from dsn_speech.core.terminal import Cells
from dsn_speech.formats.predictions import COLUMNS, table_of
from dsn_speech.workflows.classifier import Classifier, classifier_for
from dsn_speech.workflows.display import Displayed
from dsn_speech.workflows.labelling.aligning import AlignRequest, align_audio
from dsn_speech.workflows.labelling.destinations import OutputOptions, usual_align_format
from dsn_speech.workflows.labelling.jobs import Result, classify_recordings
from dsn_speech.workflows.labelling.review import Doubt, Review
from dsn_speech.workflows.labelling.writing import Labelled
from dsn_speech.workflows.options import (
    Place,
    as_path,
    corpus_settings,
    optional_path,
    with_keywords_checked,
)
from dsn_speech.workflows.progress_bar import reporter

_ROWS_SHOWN = 60


@dataclass(frozen=True, repr=False)
class Labelling(Displayed):
    """A prediction for each good recording, an error for each bad one, and the files written.

    Attributes:
        review: Stretches of filled or aligned label files, with the least certain first.
        unknown_words: How often each word of the transcripts occurs that the dictionary lacks.
    """

    _text_columns = (0, 3, 5, 7)

    predictions: list[Prediction]
    errors: list[DsnError]
    written: list[Path]
    review: list[Doubt]
    unknown_words: dict[str, int]
    top: int = 1

    @classmethod
    def of(cls, results: Iterable[Result], top: int = 1) -> "Labelling":
        results = list(results)
        review = next((result for result in results if isinstance(result, Review)), Review())
        good = [result for result in results if isinstance(result, Labelled)]
        return cls(
            predictions=[result.prediction for result in good],
            errors=[result for result in results if isinstance(result, DsnError)],
            written=[*(path for result in good for path in result.written), *review.written],
            review=review.doubts,
            unknown_words=dict(review.unknown_words.most_common()),
            top=top,
        )

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each segment, or each of a clip's `top` classes. For pandas.DataFrame."""
        tables = (table_of(prediction, self.top) for prediction in self.predictions)
        return [dict(zip(names, row, strict=True)) for names, *rows in tables for row in rows]

    def table(self) -> Cells:
        shown = self.rows[:_ROWS_SHOWN]
        return [list(shown[0] if shown else COLUMNS)] + [
            [f"{cell:.2f}" if isinstance(cell, float | int) else cell for cell in row.values()]
            for row in shown
        ]

    def lines_below(self) -> list[str]:
        errors = [f"error: {error}" for error in self.errors]
        more = len(self.rows) - _ROWS_SHOWN
        return [f"and {more} more rows", *errors] if more > 0 else errors


@with_keywords_checked
def classify(
    audio: Place | Iterable[Place],
    model: Classifier | Place | None = None,
    *,
    out: Place | None = None,
    format: str = "table",
    ipa: bool = False,
    fill: bool = False,
    tier: str = "",
    channel: int | None = None,
    encoding: str = "",
    plot: Place | None = None,
    posteriors: Place | None = None,
    top: int = 1,
    threshold: float | None = None,
    find: bool = False,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> Labelling:
    """Label recordings: timed phones, a class for each clip, or keywords.

    Args:
        audio: A recording or a folder of them, or a list of those.
        model: A classifier, a model file or a run folder. By default, the ready English model.
        out: A folder in which to write a file for each recording.
        format: That of those files: "table", "json", "csv", "textgrid", "eaf", "ctm" or
            "audacity".
        ipa: Give English phones in IPA.
        fill: Copy each recording's labels to a TextGrid or an ELAN file in `out`, and predict
            their gaps.
        tier, channel, encoding: As for `check`.
        plot: A PNG file for one recording's spectrogram, boundaries and posteriors.
        posteriors: A folder for each recording's frame posteriors, as .npz.
        top: For clips, how many of the likeliest classes to list.
        threshold, find: As for `Classifier.classify`.
        device: Where to load `model`, if it is a path: "cpu", "cuda" or "auto".
        overwrite: Replace earlier predictions, but never labels that were edited.
        progress: Whether to report on standard error.
    """
    if isinstance(audio, np.ndarray) and audio.dtype.kind in "fiu":
        raise DsnError("this takes files. For an array, call load().classify(samples, rate).")
    is_several = isinstance(audio, Iterable) and not isinstance(audio, str)
    places = [as_path(place, "audio") for place in cast(Any, audio if is_several else [audio])]
    writing = OutputOptions(
        out=optional_path(out, "out"),
        format=str(format).lower(),
        top=top,
        fill=fill,
        plot=optional_path(plot, "plot"),
        posteriors=optional_path(posteriors, "posteriors"),
        overwrite=overwrite,
    )
    with reporter(progress) as report:
        results = classify_recordings(
            classifier_for(model, device, ipa=ipa),
            places,
            corpus_settings(tier=tier, channel=channel, encoding=encoding),
            writing,
            report,
            threshold=threshold,
            find=find,
        )
        return Labelling.of(results, top)


@with_keywords_checked
def align(
    audio: Place,
    phones: Place | None = None,
    model: Classifier | Place | None = None,
    *,
    text: Place | None = None,
    transcripts: str = "auto",
    dictionary: Place | None = None,
    threshold: float | None = None,
    out: Place | None = None,
    format: str | None = None,
    ipa: bool = False,
    pauses: bool = True,
    tier: str = "",
    channel: int | None = None,
    encoding: str = "",
    plot: Place | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool | Progress = True,
) -> Labelling:
    """Time the words and phones of transcripts. Its other arguments are those of `classify`.

    Args:
        audio: A corpus or one recording, with a transcript beside each recording.
        phones: For one recording, in place of a transcript: labels with spaces between them, or a
            label file or a text file.
        text: One recording's transcript, or a text file of it.
        transcripts, dictionary: As for `check`. By default, as in the model's training.
        threshold: A transcript with a lower fit is not aligned. The default is 0.48, and less for
            a word or two.
        format: By default "textgrid", if transcripts are aligned to `out`, and otherwise "table".
        pauses: Let silence fall between any two words, or any two `phones`.
    """
    if not isinstance(phones, str | os.PathLike | None):
        raise DsnError("`phones` is neither text nor a path. For a list, use `Classifier.align`.")
    if not isinstance(text, str | os.PathLike | None):
        raise DsnError("`text` is neither text nor a path. Join its words with spaces.")
    folder = optional_path(out, "out")
    kind = format or usual_align_format(folder, has_phones=phones is not None)
    writing = OutputOptions(
        folder, str(kind).lower(), plot=optional_path(plot, "plot"), overwrite=overwrite
    )
    reading = corpus_settings(
        tier=tier,
        transcripts=transcripts,
        dictionary=dictionary,
        channel=channel,
        encoding=encoding,
    )
    request = AlignRequest(
        as_path(audio, "audio"),
        None if phones is None else os.fspath(phones),
        None if text is None else os.fspath(text),
        pauses,
        threshold,
    )
    with reporter(progress) as report:
        classifier = classifier_for(model, device, ipa=ipa)
        return Labelling.of(align_audio(classifier, request, reading, writing, report))
