"""Timing transcripts with a model: the search, each phone's probability, and sharper boundaries."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dsn_speech.core.records import AlignedUtterance, Segment, Source, Word, frame_at
from dsn_speech.core.runtime import Runtime
from dsn_speech.core.threads import ahead
from dsn_speech.corpora.words.lexicon import are_mostly_unknown, is_unknown
from dsn_speech.decoding.fit import POOR_FIT, fit_of, phone_scores, threshold_for
from dsn_speech.decoding.forced import NO_WORD, NoRoomError, TimedPhone, align_words
from dsn_speech.decoding.graph import Costs
from dsn_speech.decoding.phones import PhoneDecoder, segment_evidence
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.front_end import Recording
from dsn_speech.model.model import Model
from dsn_speech.networks.inference import frame_scores
from dsn_speech.tasks.phones.aligning.refining import refiner_of
from dsn_speech.tasks.phones.aligning.spelling import Spelling, pause_number


class Stretch(NamedTuple):
    """`words` that were said in [start, end) of a recording, and what departing from them costs."""

    start: float
    end: float
    words: Sequence[Word]
    costs: Costs


@dataclass(frozen=True)
class Alignment:
    """A stretch's phones and pauses, each with the number of its word or NO_WORD.

    `fit` is from the `judged` phones: those that the model has, pauses aside.
    """

    stretch: Stretch
    segments: Sequence[Segment]
    owners: Sequence[int]
    fit: float = 0.0
    judged: int = 0
    poor_fit: float = POOR_FIT

    @property
    def skips_words(self) -> bool:
        heard = set(self.owners)
        return any(n not in heard and not w.is_optional for n, w in enumerate(self.stretch.words))

    def belongs(self, threshold: float | None = None) -> bool:
        """Whether the words are those of the sound."""
        if threshold is None:
            if are_mostly_unknown(self.stretch.words):
                return False
            threshold = threshold_for(self.judged, self.poor_fit)
        return self.fit >= threshold and any(owner != NO_WORD for owner in self.owners)

    def as_utterance(self, speaker: str = "", text: str = "", shift: float = 0) -> AlignedUtterance:
        """With every time later by `shift`."""
        segments = self.segments
        start, end = self.stretch.start + shift, self.stretch.end + shift
        if shift:
            segments = [s.shifted(shift, digits=6) for s in segments]
        by_owner = groupby(zip(self.owners, segments, strict=True), lambda pair: pair[0])
        phones = {owner: [s for _, s in own] for owner, own in by_owner}
        words = []
        reached = start
        for number, word in enumerate(self.stretch.words):
            own = phones.get(number, [Segment(reached, reached, "", 0.0)])
            reached = own[-1].end
            probability = sum(s.probability or 0 for s in own) / len(own)
            words.append(Segment(own[0].start, reached, word.label, probability))
        named = tuple(word for word in words if word.label)
        return AlignedUtterance(start, end, speaker, text, self.fit, named, tuple(segments))


class Job(NamedTuple):
    """A recording's `stretches`. The refiner reads its `audio` again."""

    audio: Source | Waveform
    recording: Recording
    stretches: Sequence[Stretch]


@dataclass(frozen=True)
class Aligner:
    """With `pauses`, silence may fall between any two words."""

    model: Model[PhoneDecoder]
    spelling: Spelling
    runtime: Runtime
    pauses: bool = True

    def align(self, jobs: list[Job]) -> list[list[Alignment]]:
        """For each job, each stretch's. One with more phones than frames has none, and no fit.

        It empties `jobs`, so that the features of a long recording can be freed.
        """
        waiting = deque(self._likelihoods(jobs))
        tasks = [(job.audio, job.recording.duration, job.stretches) for job in jobs]
        jobs.clear()
        found = []
        for _, duration, stretches in tasks:
            found.append([self._search(stretch, waiting[0], duration) for stretch in stretches])
            waiting.popleft()
        if not (refiner := refiner_of(self.model)):
            return found

        def refined(number: int) -> list[Alignment]:
            spectra = refiner.spectra(tasks[number][0])
            return [
                replace(own, segments=refiner.refined(own.segments, spectra))
                for own in found[number]
            ]

        return list(ahead(refined, range(len(tasks)), lambda number: tasks[number][1]))

    def _likelihoods(self, jobs: Sequence[Job]) -> Iterator[np.ndarray]:
        """Each recording's, in float16 since hours of them are large."""
        decoder = self.model.decoder.aligning

        def narrowed(scores: np.ndarray) -> np.ndarray:
            return decoder.likelihoods(scores).clip(min=-1e3).astype(np.float16)

        features = [job.recording.features for job in jobs]
        return frame_scores(self.model.network, features, self.runtime, narrowed)

    def _search(self, stretch: Stretch, likelihoods: np.ndarray, duration: float) -> Alignment:
        model = self.model
        hop = model.front_end.hop
        first = min(frame_at(stretch.start, hop), len(likelihoods) - 1)
        likelihoods = likelihoods[first : max(frame_at(stretch.end, hop), first + 1)]
        spelled = [self.spelling.of(word) for word in stretch.words]
        pause = pause_number(model.labels) if self.pauses else None
        numbers = [word.numbers for word in spelled]
        costs = stretch.costs.favouring_silence(model.decoder.pause_bonus)
        try:
            timed = align_words(likelihoods, numbers, model.states, pause, costs)
        except NoRoomError:
            return Alignment(stretch, (), ())
        timed = _with_unknown_words_whole(timed, stretch.words)

        def seconds(frame: int) -> float:
            if frame == len(likelihoods):
                return min(stretch.end, duration)
            return round((first + frame) * hop, 6) if frame else stretch.start

        labels: list[str] = []
        for word, (start, *others) in _by_word(timed):
            if word == NO_WORD:
                labels += [model.labels[start.phone]] * (1 + len(others))
            else:
                labels += spelled[word].labels[start.pronunciation]
        probabilities = self._probabilities(likelihoods, timed)
        segments = [
            Segment(seconds(phone.start), seconds(phone.stop), label, probability)
            for phone, label, probability in zip(timed, labels, probabilities, strict=True)
        ]
        owners = [phone.word for phone in timed]
        return Alignment(
            stretch,
            segments,
            owners,
            *fit_of(likelihoods, timed, numbers, model.states, pause_number(model.labels)),
        )

    def _probabilities(self, likelihoods: np.ndarray, timed: Sequence[TimedPhone]) -> list[float]:
        """A filler's is 0."""
        decoder = self.model.decoder.aligning
        known = [phone for phone in timed if phone.phone != self.spelling.filler]
        priors = np.broadcast_to(decoder.prior_weight * decoder.log_priors, likelihoods.shape)
        own, prior = (
            phone_scores(all_, known, self.model.states) for all_ in (likelihoods, priors)
        )
        posteriors = np.exp(own + prior).sum(axis=1)
        evidence = segment_evidence(posteriors, [(phone.start, phone.stop) for phone in known])
        found = iter(decoder.probabilities(evidence).tolist())
        return [0.0 if phone.phone == self.spelling.filler else next(found) for phone in timed]


def _by_word(timed: Iterable[TimedPhone]) -> Iterator[tuple[int, Iterator[TimedPhone]]]:
    return groupby(timed, lambda phone: phone.word)


def _with_unknown_words_whole(
    timed: Sequence[TimedPhone], words: Sequence[Word]
) -> list[TimedPhone]:
    """The search gives each several fillers, so that it takes a likely time."""
    joined = []
    for word, (*own,) in _by_word(timed):
        is_whole = word != NO_WORD and is_unknown(words[word])
        joined += [own[0]._replace(stop=own[-1].stop)] if is_whole else own
    return joined
