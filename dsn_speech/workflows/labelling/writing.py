"""Writing each recording's labels, posteriors and picture."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dsn_speech.core.features import computed
from dsn_speech.core.files import write_bytes, write_npz
from dsn_speech.core.progress import Progress
from dsn_speech.core.records import Prediction, Source
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.formats.ledger import Ledger
from dsn_speech.formats.predictions import TIERED_KINDS, timed, write_prediction
from dsn_speech.formats.whereabouts import note_recording
from dsn_speech.frontends.mel import plain_log_mel
from dsn_speech.workflows.classifier import Classifier
from dsn_speech.workflows.labelling.destinations import OutputOptions, require_free
from dsn_speech.workflows.labelling.filling import Filler
from dsn_speech.workflows.labelling.review import (
    Doubt,
    Review,
    aligned_stretches,
    guessed_stretches,
    reviewed,
)
from dsn_speech.workflows.options import channel_index

_PLOT_SECONDS = 20.0


@dataclass(frozen=True)
class Labelled:
    """A recording's prediction, the `name` that its outputs have, and the files that it got."""

    prediction: Prediction
    name: str
    written: tuple[Path, ...]


class Writer:
    """Making one checks that every output is free. `names` has each recording's."""

    def __init__(
        self,
        classifier: Classifier,
        names: Mapping[Path, Path],
        options: OutputOptions,
        channel: int | None,
        filler: Filler | None = None,
    ):
        self._classifier = classifier
        self._names = names
        self._options = options
        self._channel = channel
        self._filler = filler
        self._ledger = Ledger()
        self._doubts: list[Doubt] = []
        require_free(options, names, self._ledger, filler)

    def write(self, prediction: Prediction) -> Labelled:
        options = self._options
        recording = Path(prediction.file)
        name = self._names[recording]
        labels_path = options.labels_path(name, recording, self._filler)
        posteriors_path = options.posteriors_path(name)
        if labels_path:
            prediction = self._write_labels(prediction, name, labels_path)
        if posteriors_path or options.plot:
            classifier = self._classifier
            posteriors = classifier.posteriors(recording, channel=self._channel)
            if posteriors_path:
                arrays = {
                    "posteriors": posteriors,
                    "labels": classifier.labels,
                    "hop": classifier.hop,
                }
                write_npz(posteriors_path, arrays, overwrite=options.overwrite)
            if options.plot:
                picture = self._picture(prediction, posteriors)
                write_bytes(options.plot, picture, overwrite=options.overwrite)
        written = tuple(filter(None, (labels_path, posteriors_path, options.plot)))
        return Labelled(prediction, name.as_posix(), written)

    def _write_labels(self, prediction: Prediction, name: Path, path: Path) -> Prediction:
        """Returns it with any further notes."""
        options = self._options
        if self._filler:
            text, guesses, notes = self._filler.fill(prediction, path)
            prediction = replace(prediction, notes=(*prediction.notes, *notes))
            doubts = guessed_stretches(path, guesses)
        else:
            text = write_prediction(
                prediction, options.kind, top=options.top, name=name.as_posix(), folder=path.parent
            )
            doubts = aligned_stretches(path, prediction)
        self._ledger.write(path, text, overwrite=options.overwrite)
        if self._filler or (prediction.utterances and options.kind in TIERED_KINDS):
            note_recording(path, Path(prediction.file))
            self._doubts += doubts
        return prediction

    def review(self, progress: Progress, unknown_words: Counter[str] | None = None) -> Review:
        """After the last recording. Its lists are written beside TextGrids and ELAN files."""
        options = self._options
        has_lists = options.kind in TIERED_KINDS and (options.fill or unknown_words is not None)
        folder = options.out if has_lists and not options.names_a_file else None
        return reviewed(self._doubts, unknown_words or Counter(), folder, progress)

    def _picture(self, prediction: Prediction, posteriors: np.ndarray) -> bytes:
        from dsn_speech.workflows.report.plots import spectrogram

        hop = self._classifier.hop
        settings = FeatureSettings(hop_ms=1000 * hop, window_ms=max(25, 1000 * hop), mels=64)
        filterbank = plain_log_mel(settings)
        source = Source(Path(prediction.file), 0.0, _PLOT_SECONDS, channel_index(self._channel))
        (log_mel,) = computed([filterbank.analyse(source).features])
        return spectrogram(
            log_mel.numpy(),
            filterbank.band_centres,
            posteriors[: len(log_mel)],
            self._classifier.labels,
            timed(prediction),
            hop,
        )
