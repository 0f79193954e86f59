"""Using a trained model: `load(path).classify(audio)`."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import CMU, CMU_TO_IPA, english_phones, silence_of
from dsn_speech.core.records import LONGEST_PAUSE, Prediction, Segment, Source
from dsn_speech.core.runtime import CPU, Runtime, choose_runtime
from dsn_speech.core.threads import ahead
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.decoding.forced import align_phones, labelled_stretches, with_filler
from dsn_speech.decoding.phones import PhoneDecoder, path_posteriors, segment_evidence
from dsn_speech.decoding.viterbi import StatePath
from dsn_speech.formats.audio import Reader, Waveform, is_audio
from dsn_speech.formats.text import clean_label
from dsn_speech.frontends.feature_set import compute, compute_from
from dsn_speech.model.file import load_model
from dsn_speech.model.inference import BATCH_FRAMES, reduce_scores
from dsn_speech.model.model import Model

Audio = str | os.PathLike[str] | np.ndarray

# Audio this many times longer than the training clips is searched, not given one label.
_FAR_LONGER = 3
_FIND_THRESHOLD = 0.5
# The mean posterior along an alignment, under which it is more likely wrong than right.
_POOR_FIT = 0.35


@dataclass(frozen=True)
class _Recording:
    rows: Tensor
    blank: Prediction


def load(path: str | os.PathLike[str] | None = None, *, device: str = "auto") -> "Classifier":
    """Open a model file or a run folder or, with no path, the ready English phone model."""
    return Classifier(
        load_model(None if path is None else os.fspath(path)), choose_runtime(device, "float32")
    )


class Classifier:
    """Audio is a file's path, or an array of (samples,) or (samples, channels) with its `rate`.

    Its channels are mixed, unless `channel` chooses one, counting from 1.
    """

    def __init__(self, model: Model, runtime: Runtime = CPU):
        if model.front_end is None:
            raise DsnError(
                "this model was trained on a matrix, not on audio. Score it with `evaluate`."
            )
        self.model, self._runtime = model, runtime
        self._front_end = model.front_end.to(runtime.device)
        self.settings, self.hop = model.front_end.settings, model.front_end.settings.hop

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def reads(self, path: Path) -> bool:
        """Whether a file in a folder is of the kind that this model takes."""
        return path.suffix.lower() == ".npy" if self.settings.kind == "npy" else is_audio(path)

    def in_ipa(self) -> "Classifier":
        """The same English model, answering in IPA."""
        if not CMU.issuperset(self.labels):
            raise DsnError(
                "IPA is known only for CMU's English phones, which this model does not use. "
                "Drop --ipa."
            )
        return Classifier(
            replace(self.model, labels=tuple(CMU_TO_IPA[p] for p in self.labels)), self._runtime
        )

    def classify(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        threshold: float | None = None,
        find: bool = False,
        channel: int | None = None,
    ) -> Prediction:
        """Timed phones, a clip's label, or the keywords in a long recording (always, with `find`).

        A clip or keyword less probable than `threshold` gets no label.
        """
        return self._predict([self._read(_as_source(audio, rate, channel))], threshold, find)[0]

    def classify_files(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        threshold: float | None = None,
        find: bool = False,
        channel: int | None = None,
    ) -> Iterator[Prediction | DsnError]:
        """One result for each file, in order and in batches. A bad file yields its error."""
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        batch: list[_Recording | DsnError] = []
        frames = 0
        sources = (Source(Path(path), channel=_from_zero(channel)) for path in paths)
        for future in ahead(self._read, sources, _rough_seconds):
            try:
                batch.append(future.result())
                frames += len(future.result().rows)
            except DsnError as error:
                batch.append(error)
            except OSError as error:
                batch.append(DsnError(f"{error.strerror}. Make it readable.", error.filename))
            del future  # It holds the features, which are large for a long file.
            if frames >= 0.9 * BATCH_FRAMES:
                yield from self._answer(batch, threshold, find)
                batch, frames = [], 0
        yield from self._answer(batch, threshold, find)

    def features(
        self, audio: Audio, rate: int | None = None, *, channel: int | None = None
    ) -> np.ndarray:
        """(frames, values), as the model's front end computes them."""
        return self._read(_as_source(audio, rate, channel)).rows.numpy()

    def posteriors(
        self, audio: Audio, rate: int | None = None, *, channel: int | None = None
    ) -> np.ndarray:
        """(frames, labels). Frame t covers t to t + 1 times `hop` seconds."""
        return self._posteriors([self._read(_as_source(audio, rate, channel))])[0]

    def align(
        self,
        audio: Audio,
        phones: str | Sequence[str] | Sequence[Segment],
        rate: int | None = None,
        *,
        pauses: bool = True,
        channel: int | None = None,
    ) -> Prediction:
        """Time a known phone sequence. With `pauses`, silence may fall between any two phones.

        Given segments, it leaves out the time where they have a gap too long for a pause.
        """
        decoder, states = self.model.decoder, self.model.states
        if not isinstance(decoder, PhoneDecoder):
            raise DsnError(
                "alignment needs a phone model, and this one labels clips. Give another --model."
            )
        if isinstance(phones, int):
            raise DsnError("the phones come before the rate. Call align(audio, phones, rate).")
        given: Sequence[str | Segment] = phones.split() if isinstance(phones, str) else [*phones]
        numbers, unknown = self._numbers(given)
        recording = self._read(_as_source(audio, rate, channel))
        (scores,) = reduce_scores(self.model.network, [recording.rows], lambda s: s, self._runtime)
        silence = silence_of(self.labels) if pauses else None
        pause = self.labels.index(silence) if silence else None
        spans = [
            (round(p.start / self.hop), round(p.end / self.hop))
            if isinstance(p, Segment)
            else (0, len(scores))
            for p in given
        ]
        likelihoods = decoder.likelihoods(scores)
        if unknown:
            likelihoods = with_filler(likelihoods, states)
        timed = []
        try:
            for own, frames in labelled_stretches(
                spans, len(scores), round(LONGEST_PAUSE / self.hop)
            ):
                found = align_phones(likelihoods[frames], numbers[own], states, pause)
                timed += [(a + frames.start, b + frames.start, phone) for a, b, phone in found]
        except DsnError as error:
            raise DsnError(error.message, recording.blank.file or None) from None
        path = np.full(len(scores), -1)
        for a, b, phone in timed:
            path[a:b] = phone * states if phone < len(self.labels) else -1
        posteriors = path_posteriors(scores, path, states)
        aligned = self._timed(recording, timed, posteriors, decoder, unknown)
        if unknown:
            names = " ".join(sorted(set(unknown)))
            aligned = _noted(aligned, f"the model lacks {names}, timed only by the phones around")
        if posteriors[path >= 0].mean() < _POOR_FIT:
            return _noted(
                aligned, "these phones fit the audio badly; check that they cover all of it"
            )
        return aligned

    def _numbers(self, given: Sequence[str | Segment]) -> tuple[list[int], list[str]]:
        """Each phone's number, and the labels that got the filler's, which is past the last.

        A typed phone that the model lacks is a slip. In a label file, it spoils only itself.
        """
        if not given:
            raise DsnError("there are no phones to align. Give them with spaces between.")
        labels = [clean_label(p.label if isinstance(p, Segment) else p) for p in given]
        known = self._known(set(labels))
        unknown = [label for label in labels if label not in known]
        if unknown and (isinstance(given[0], str) or 2 * len(unknown) > len(labels)):
            raise DsnError(
                f"{unknown[0][:40]!r} is not one of the model's phones: {' '.join(self.labels)}. "
                "Use those."
            )
        return [known.get(label, len(self.labels)) for label in labels], unknown

    def _known(self, labels: Collection[str]) -> dict[str, int]:
        """The number of each label that the model has. An English one takes any usual spelling."""
        numbers = {label: number for number, label in enumerate(self.labels)}
        is_english = CMU.issuperset(numbers) or numbers.keys() <= set(CMU_TO_IPA.values())
        known = {}
        for label, phone in english_phones(labels).items():
            spellings = [label, phone, CMU_TO_IPA.get(phone)] if is_english else [label]
            if own := next((name for name in spellings if name in numbers), None):
                known[label] = numbers[own]
        return known

    def _read(self, source: Source | Waveform) -> _Recording:
        name = str(source.path) if isinstance(source, Source) else ""
        if self.settings.kind == "npy":
            rows = compute(source, self._front_end)
            blank = Prediction(name, len(rows) * self.hop)
        else:
            reader = Reader(source)
            rows = compute_from(reader, self._front_end)
            blank = Prediction(name, reader.duration, notes=tuple(reader.notes))
            if reader.rate < 0.9 * self.settings.sample_rate:
                blank = _noted(
                    blank,
                    f"the band is narrow ({reader.rate} Hz audio, a {self.settings.sample_rate} Hz "
                    "model), so expect more errors",
                )
        if rows.shape[1] != (expected := len(self.model.network.blocks[0].views[0].mean)):
            raise DsnError(
                f"has {rows.shape[1]} values a frame. "
                f"Give the {expected} that the model was trained on.",
                name,
            )
        return _Recording(rows, blank)

    def _answer(
        self, batch: list[_Recording | DsnError], threshold: float | None, find: bool
    ) -> list[Prediction | DsnError]:
        good = iter(self._predict([r for r in batch if isinstance(r, _Recording)], threshold, find))
        return [item if isinstance(item, DsnError) else next(good) for item in batch]

    def _predict(
        self, recordings: list[_Recording], threshold: float | None, find: bool
    ) -> list[Prediction]:
        if threshold is not None and not 0 <= threshold <= 1:
            raise DsnError(f"threshold is {threshold}. Give a probability from 0 to 1.")
        decoder = self.model.decoder
        if isinstance(decoder, ClipDecoder):
            return [
                self._keywords(recording, posteriors, decoder, threshold, find)
                if find or len(posteriors) > _FAR_LONGER * decoder.clip_frames
                else label_clip(recording.blank, posteriors, self.model, threshold or 0)
                for recording, posteriors in zip(
                    recordings, self._posteriors(recordings), strict=True
                )
            ]
        if find or threshold is not None or decoder is None:
            raise DsnError(
                "--find and --threshold need a clip model, and this one labels phones. "
                "Give another --model."
            )
        return self._phones(recordings, decoder)

    def _posteriors(self, recordings: list[_Recording]) -> list[np.ndarray]:
        rows = [recording.rows for recording in recordings]
        return reduce_scores(
            self.model.network,
            rows,
            lambda batch: [self.model.by_label(s) for s in batch],
            self._runtime,
        )

    def _phones(self, recordings: list[_Recording], decoder: PhoneDecoder) -> list[Prediction]:
        def decode(batch: list[np.ndarray]) -> list[np.ndarray]:
            return [
                np.stack(
                    [
                        path.states,
                        path.begins,
                        path_posteriors(scores, path.states, decoder.states),
                    ],
                    axis=1,
                )
                for scores, path in zip(batch, decoder.decode(batch), strict=True)
            ]

        rows, predictions = [recording.rows for recording in recordings], []
        for recording, decoded in zip(
            recordings, reduce_scores(self.model.network, rows, decode, self._runtime), strict=True
        ):
            phones = decoded[:, 0].astype(int) // decoder.states
            # Two windows can disagree where they meet.
            begins = decoded[:, 1].astype(bool) | (np.diff(phones, prepend=-1) != 0)
            timed = [(a, b, int(phones[a])) for a, b in StatePath(phones, begins).spans()]
            predictions.append(self._timed(recording, timed, decoded[:, 2], decoder))
        return predictions

    def _timed(
        self,
        recording: _Recording,
        timed: list[tuple[int, int, int]],
        posteriors: np.ndarray,
        decoder: PhoneDecoder,
        unknown: Sequence[str] = (),
    ) -> Prediction:
        """`unknown` holds the label of each filler in `timed`, in order."""
        probabilities = decoder.probabilities(
            segment_evidence(posteriors, [(a, b) for a, b, _ in timed])
        )
        fillers = iter(unknown)
        events = [
            (a, b, self.labels[k], p) if k < len(self.labels) else (a, b, next(fillers), 0.0)
            for (a, b, k), p in zip(timed, probabilities.tolist(), strict=True)
        ]
        return self._with_segments(recording, events)

    def _keywords(
        self,
        recording: _Recording,
        posteriors: np.ndarray,
        decoder: ClipDecoder,
        threshold: float | None,
        asked: bool,
    ) -> Prediction:
        lowest = _FIND_THRESHOLD if threshold is None else threshold
        found = self._with_segments(
            recording,
            [(a, b, self.labels[k], p) for a, b, k, p in decoder.find(posteriors) if p >= lowest],
        )
        return (
            found
            if asked
            else _noted(
                found, "far longer than the training clips, so it was searched for keywords"
            )
        )

    def _with_segments(
        self, recording: _Recording, events: list[tuple[int, int, str, float]]
    ) -> Prediction:
        def seconds(frame: int) -> float:
            return (
                recording.blank.duration
                if frame == len(recording.rows)
                else round(frame * self.hop, 6)
            )

        segments = tuple(Segment(seconds(a), seconds(b), label, p) for a, b, label, p in events)
        return replace(recording.blank, segments=segments)


def label_clip(
    blank: Prediction, posteriors: np.ndarray, model: Model, threshold: float = 0
) -> Prediction:
    """`probability` is that of the best class with a name, even if the clip is rejected."""
    assert isinstance(model.decoder, ClipDecoder)
    probabilities = model.decoder.probabilities(posteriors)
    order = np.argsort(-probabilities, kind="stable").tolist()
    ranking = tuple(
        (model.labels[k], float(probabilities[k])) for k in order if k not in model.decoder.rejects
    )
    label, probability = ranking[0]
    rejected = order[0] in model.decoder.rejects or probability < threshold
    return replace(
        blank, label=None if rejected else label, probability=probability, ranking=ranking
    )


def _noted(prediction: Prediction, note: str) -> Prediction:
    return replace(prediction, notes=(*prediction.notes, note))


def _from_zero(channel: int | None) -> int | None:
    if channel is not None and channel < 1:
        raise DsnError(f"channel is {channel}. Count channels from 1.")
    return None if channel is None else channel - 1


def _as_source(audio: Audio, rate: int | None, channel: int | None) -> Source | Waveform:
    if isinstance(audio, str | os.PathLike):
        return Source(Path(audio), channel=_from_zero(channel))
    if rate is None or np.ndim(rate):
        raise DsnError("an array of samples needs its sample rate after it. Pass rate=16000, say.")
    return Waveform(np.asarray(audio), int(rate), _from_zero(channel))


def _rough_seconds(source: Source) -> float:
    """An upper estimate from the file's size, which is cheaper than opening it twice."""
    bytes_a_second = 8000 if source.path.suffix.lower() in (".wav", ".flac", ".sph") else 2000
    try:
        return source.path.stat().st_size / bytes_a_second
    except OSError:  # Reading it will say what is wrong.
        return 0.0
