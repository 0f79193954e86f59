"""Using a trained model: `load(path).classify(audio)`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.features import computed
from dsn_speech.core.records import Prediction, Segment, Source
from dsn_speech.core.runtime import CPU, Runtime, choose_runtime
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.batching import analysed_in_batches
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.known_phones import align_known_phones, phones_as_words
from dsn_speech.tasks.phones.english import ipa_labels
from dsn_speech.tasks.registry import TASKS, load_model
from dsn_speech.tasks.task import PredictOptions
from dsn_speech.workflows.options import (
    Place,
    as_path,
    channel_index,
    corpus_settings,
    model_place,
    with_keywords_checked,
)
from dsn_speech.workflows.stream import Stream
from dsn_speech.workflows.transcripts import TranscriptReader

Audio = str | os.PathLike[str] | np.ndarray


def load(path: Place | None = None, *, device: str = "auto") -> "Classifier":
    """Open a model.

    Args:
        path: A model file or a run folder. By default, the ready English phone model.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
    """
    return Classifier(load_model(model_place(path, "path")), choose_runtime(device, "float32"))


def classifier_for(
    model: "Classifier | Place | None", device: str, *, ipa: bool = False
) -> "Classifier":
    """What the `model` argument of a public function stands for."""
    if not isinstance(model, Classifier | str | os.PathLike | None):
        raise DsnError(
            f"`model` is of type {type(model).__name__}. Give a path, or a Classifier such as a "
            "run's .model."
        )
    classifier = model if isinstance(model, Classifier) else load(model, device=device)
    return classifier.in_ipa() if ipa else classifier


class Classifier:
    """A trained model, ready to use.

    Audio is a file's path, or an array of (samples,) or (samples, channels) with its `rate` in
    Hz. Its channels are mixed, unless `channel` chooses one, counting from 1.
    """

    def __init__(
        self, trained: Model[Any], runtime: Runtime = CPU, labels: tuple[str, ...] | None = None
    ):
        """`labels` are other names for the model's own."""
        self.trained = trained
        self._model = replace(trained, labels=labels or trained.labels)
        self._task = TASKS[trained.task]
        self._front_end = trained.front_end.to(runtime.device)
        self._runtime = runtime

    def __repr__(self) -> str:
        model = self._model
        return f"<Classifier of {model.task}: preset {model.preset}, {len(model.labels)} labels>"

    @property
    def labels(self) -> tuple[str, ...]:
        return self._model.labels

    @property
    def hop(self) -> float:
        """Seconds between frames."""
        return self._front_end.hop

    @property
    def thresholds(self) -> dict[str, float]:
        """The probability at which each of a clip model's classes is found in a recording."""
        return self._task.thresholds(self._model)

    def in_ipa(self) -> "Classifier":
        """The same English model, answering in IPA."""
        return Classifier(self.trained, self._runtime, ipa_labels(self.trained.labels))

    @with_keywords_checked
    def classify(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        threshold: float | None = None,
        find: bool = False,
        channel: int | None = None,
    ) -> Prediction:
        """Timed phones, a clip's label, or the keywords in a long recording.

        Args:
            threshold: A clip or keyword that is less probable gets no label.
            find: Search for a clip model's keywords, however short the audio.
        """
        options = PredictOptions(threshold, find)
        self._task.check_options(options)
        recording = self._analyse(_as_source(audio, rate, channel))
        return self._task.predict(self._model, [recording], options, self._runtime)[0]

    @with_keywords_checked
    def classify_files(
        self,
        paths: Iterable[Place],
        *,
        threshold: float | None = None,
        find: bool = False,
        channel: int | None = None,
    ) -> Iterator[Prediction | DsnError]:
        """`classify` for each file, in order and in batches. A bad file yields its error."""
        options = PredictOptions(threshold, find)
        self._task.check_options(options)
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        sources = (Source(as_path(path, "paths"), channel=channel_index(channel)) for path in paths)
        for batch in analysed_in_batches(sources, self._analyse):
            recordings = [item for item in batch if isinstance(item, Recording)]
            said = iter(self._task.predict(self._model, recordings, options, self._runtime))
            results = [item if isinstance(item, DsnError) else next(said) for item in batch]
            del batch[:], recordings  # They hold the features, which are large for a long file.
            yield from results

    @with_keywords_checked
    def stream(self, rate: int, *, threshold: float | None = None) -> Stream:
        """Find a clip model's keywords in chunks of sound at `rate` Hz, as they arrive.

        Args:
            threshold: A probability for all the keywords, in place of their own `thresholds`.
        """
        model = replace(self._model, front_end=self._front_end)
        search = self._task.live_search(model, self._runtime, PredictOptions(threshold).threshold)
        return Stream(search, rate, model.front_end.settings.sample_rate)

    @with_keywords_checked
    def features(
        self, audio: Audio, rate: int | None = None, *, channel: int | None = None
    ) -> np.ndarray:
        """(frames, values), as the model's front end computes them."""
        (features,) = computed([self._analyse(_as_source(audio, rate, channel)).features])
        return features.float().numpy()

    @with_keywords_checked
    def posteriors(
        self, audio: Audio, rate: int | None = None, *, channel: int | None = None
    ) -> np.ndarray:
        """(frames, labels). Frame t covers t to t + 1 times `hop` seconds."""
        recording = self._analyse(_as_source(audio, rate, channel))
        return next(self._model.posteriors([recording.features], self._runtime))

    @with_keywords_checked
    def align(
        self,
        audio: Audio,
        phones: str | Sequence[str] | Sequence[Segment],
        rate: int | None = None,
        *,
        pauses: bool = True,
        channel: int | None = None,
    ) -> Prediction:
        """Time a known phone sequence.

        Args:
            phones: Labels with spaces between them, or a list of labels or of segments. Where
                segments have a gap too long for a pause, that time is left out.
            pauses: Let silence fall between any two phones.
        """
        if isinstance(phones, int):
            raise DsnError("the phones come before the rate. Call align(audio, phones, rate).")
        if not isinstance(phones, Iterable):
            raise DsnError(
                "`phones` is neither text nor a list. Give a prediction's segments, or give a "
                "label file to dsn_speech.align."
            )
        given: list[Any] = phones.split() if isinstance(phones, str) else list(phones)
        aligner = self._task.aligner(self._model, phones_as_words(given), self._runtime)
        source = _as_source(audio, rate, channel)
        return align_known_phones(
            replace(aligner, pauses=pauses), source, self._analyse(source), given
        )

    @with_keywords_checked
    def align_text(
        self,
        audio: Audio,
        text: Place,
        rate: int | None = None,
        *,
        transcripts: str = "auto",
        dictionary: Place | None = None,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> Prediction:
        """Time a transcript's words and phones. The other arguments are those of `align`."""
        if not isinstance(text, str | os.PathLike):
            raise DsnError("`text` is neither text nor a path. Call align_text(audio, text, rate).")
        settings = corpus_settings(transcripts=transcripts, dictionary=dictionary)
        reader = self.transcript_reader(settings, threshold)
        source = _as_source(audio, rate, channel)
        return reader.align(source, self._analyse(source), os.fspath(text))

    def transcript_reader(
        self, settings: CorpusSettings, threshold: float | None
    ) -> TranscriptReader:
        return TranscriptReader(self._model, self._runtime, settings, threshold)

    def _analyse(self, audio: Source | Waveform) -> Recording:
        recording = self._front_end.analyse(audio)
        self._model.require_width(recording.features, recording.name)
        return recording


def _as_source(audio: Audio, rate: int | None, channel: int | None) -> Source | Waveform:
    if isinstance(audio, str | os.PathLike):
        return Source(as_path(audio, "audio"), channel=channel_index(channel))
    if isinstance(audio, list | tuple) and audio and isinstance(audio[0], str | os.PathLike):
        raise DsnError("this takes one recording. For several files, call classify_files.")
    if rate is None or np.ndim(rate):
        raise DsnError("an array of samples needs its sample rate after it. Pass rate=16000, say.")
    return Waveform(np.asarray(audio), int(rate), channel_index(channel))
