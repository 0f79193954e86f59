"""Reading a transcript's words in the way that suits a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.phone_sets import CMU
from dsn_speech.core.records import Prediction, Source, Utterance, Word
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.settings import NEED_NO_DICTIONARY, CorpusSettings
from dsn_speech.corpora.words.lexicon import lexicon_for, unknown_words, unknown_words_note
from dsn_speech.decoding.graph import LENIENT
from dsn_speech.formats.audio import Waveform
from dsn_speech.formats.transcripts import given_transcript
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.aligning.aligner import Aligner, Job, Stretch
from dsn_speech.tasks.phones.aligning.predictions import with_transcripts
from dsn_speech.tasks.phones.aligning.transcripts import Aligned
from dsn_speech.tasks.registry import TASKS
from dsn_speech.tasks.scored_set import with_trainings_transcripts

_CURE = (
    "Give the `dictionary` that it was trained with; or `transcripts='phones'` for strings of "
    "phones; or `transcripts='letters'` for a phonemic spelling."
)


class TranscriptReader:
    """Making one refuses a model that cannot align, and English words for one of other phones."""

    def __init__(
        self, model: Model[Any], runtime: Runtime, settings: CorpusSettings, threshold: float | None
    ):
        if threshold is not None and not 0 <= threshold <= 1:
            raise DsnError(f"`threshold` is {threshold}. Give a fit from 0 to 1.")
        if settings.transcripts == "none":
            raise DsnError("`transcripts='none'` leaves nothing to align. Drop it.")
        self._threshold = threshold
        self._model = model
        self._runtime = runtime
        settings = with_trainings_transcripts(settings, model)
        english = self._aligner([Word.of_phone(phone) for phone in CMU]).spelling
        is_default = not settings.dictionary and settings.transcripts not in NEED_NO_DICTIONARY
        if is_default and not english.has_only_these and english.known_share < 0.8:
            raise DsnError(f"the model's phones are not English, so CMUdict will not do. {_CURE}")
        self._lexicon = lexicon_for(settings)

    def with_words(self, utterance: Utterance) -> Utterance:
        transcript = utterance.transcript
        words = self._lexicon(transcript) if transcript else ()
        return replace(utterance, transcript=transcript and replace(transcript, words=words))

    def aligner_for(self, words: Sequence[Word], *, pauses: bool) -> Aligner:
        aligner = replace(self._aligner(words), pauses=pauses)
        aligner.spelling.require_known(0.5, "Give a `dictionary` in those, or another `model`.")
        return aligner

    def align(self, audio: Source | Waveform, recording: Recording, text: str) -> Prediction:
        """One recording that has been read, with its whole transcript."""
        whole = Utterance("", Source(Path()), 0.0, recording.duration, ())
        u = self.with_words(replace(whole, transcript=given_transcript(text)))
        aligner = self.aligner_for(u.words, pauses=True)
        job = Job(audio, recording, [Stretch(u.start, u.end, u.words, LENIENT)])
        ((alignment,),) = aligner.align([job])
        notes = [*recording.notes, *aligner.spelling.notes()]
        if unknown := unknown_words(u.words):
            notes.append(unknown_words_note(unknown))
        return with_transcripts(
            Prediction(recording.name, recording.duration),
            [Aligned(u, alignment, tuple(notes))],
            by_name=False,
            threshold=self._threshold,
        )

    def _aligner(self, words: Sequence[Word]) -> Aligner:
        return TASKS[self._model.task].aligner(self._model, words, self._runtime)
