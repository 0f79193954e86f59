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
from dsn_speech.formats.predictions import COLUMNS, rows
from dsn_speech.workflows.classifier import Classifier, classifier_for
from dsn_speech.workflows.display import Displayed
from dsn_speech.workflows.labelling.destinations import OutputOptions
from dsn_speech.workflows.labelling.jobs import align_file, classify_recordings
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
    """A prediction for each good recording, an error for each bad one, and the files written."""

    _text_columns = (0, 3)

    predictions: list[Prediction]
    errors: list[DsnError]
    written: list[Path]
    top: int = 1

    @classmethod
    def of(cls, results: Iterable[Labelled | DsnError], top: int = 1) -> "Labelling":
        results = list(results)
        good = [result for result in results if isinstance(result, Labelled)]
        return cls(
            predictions=[result.prediction for result in good],
            errors=[result for result in results if isinstance(result, DsnError)],
            written=[path for result in good for path in result.written],
            top=top,
        )

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each segment, or each of a clip's `top` classes. For pandas.DataFrame."""
        return [
            dict(zip(COLUMNS, row, strict=True))
            for prediction in self.predictions
            for row in rows(prediction, self.top)
        ]

    def table(self) -> Cells:
        return [list(COLUMNS)] + [
            [f"{cell:.2f}" if isinstance(cell, float | int) else cell for cell in row.values()]
            for row in self.rows[:_ROWS_SHOWN]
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
        format: That of those files: "table", "json", "csv", "textgrid", "ctm" or "audacity".
        ipa: Give English phones in IPA.
        fill: Copy each recording's labels to a TextGrid in `out`, and predict their gaps.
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
    phones: Place,
    model: Classifier | Place | None = None,
    *,
    out: Place | None = None,
    format: str = "table",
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
    """Time a known phone sequence in one recording. Its other arguments are those of `classify`.

    Args:
        phones: Labels with spaces between them, or a label file or a text file.
        pauses: Let silence fall between any two phones.
    """
    if not isinstance(phones, str | os.PathLike):
        raise DsnError("`phones` is neither text nor a path. For a list, use `Classifier.align`.")
    writing = OutputOptions(
        out=optional_path(out, "out"),
        format=str(format).lower(),
        plot=optional_path(plot, "plot"),
        overwrite=overwrite,
    )
    with reporter(progress) as report:
        labelled = align_file(
            classifier_for(model, device, ipa=ipa),
            as_path(audio, "audio"),
            os.fspath(phones),
            corpus_settings(tier=tier, channel=channel, encoding=encoding),
            writing,
            report,
            pauses=pauses,
        )
    return Labelling.of([labelled])
