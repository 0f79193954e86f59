"""The four phone metrics, calibration and boundary accuracy. docs/timit.md defines them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.phone_sets import is_silence, silence_of
from dsn_speech.core.records import Prediction, Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.decoding.forced import align_phones, realign_states
from dsn_speech.decoding.phones import PhoneDecoder, path_posteriors, segment_evidence
from dsn_speech.decoding.viterbi import StatePath
from dsn_speech.frontends.feature_set import Featured, Take
from dsn_speech.model.inference import utterance_scores
from dsn_speech.model.model import Model
from dsn_speech.tasks.scoring import Scored, Scores, edit_pairs, labels_at
from dsn_speech.tasks.targets import frame_span, frame_targets


def unbroken(segments: Sequence[Segment]) -> list[list[Segment]]:
    """The runs of segments that no unlabelled time interrupts."""
    runs: list[list[Segment]] = []
    for segment in segments:
        if not runs or segment.start - runs[-1][-1].end > LABEL_OVERRUN_SECONDS:
            runs.append([])
        runs[-1].append(segment)
    return runs


class Reference:
    """One utterance's labels, as a model is scored against them.

    Labels that the model never saw get numbers past its own, so they always count as errors.
    """

    def __init__(self, take: Take, frames: int, hop: float, model: Model):
        self.take, self.hop, self.model, self.segments = take, hop, model, take.utterance.segments
        self.unseen = sorted({s.label for s in self.segments} - set(model.labels))
        labels = [*model.labels, *self.unseen]
        self.numbers = {label: number for number, label in enumerate(labels)}
        self.classes = [model.fold.get(label, label) for label in labels]
        self.targets = frame_targets(
            self.segments, self.numbers, model.states, hop=hop, first=take.first, count=frames
        )
        self.spans = [frame_span(s, hop, take.first, frames) for s in self.segments]
        self.segment_classes = [self.classes[self.numbers[s.label]] for s in self.segments]
        self.tokens = [name for name in self.segment_classes if name]

    def decoded(self, path: StatePath) -> list[tuple[int, int, str]]:
        """(start, stop, class) of each decoded phone whose middle is in labelled time."""
        spans = np.array(path.spans())
        spans = spans[self.targets[spans.sum(axis=1) // 2] >= 0]
        phones = (path.states[spans[:, 0]] // self.model.states).tolist()
        return [
            (a, b, self.classes[p])
            for (a, b), p in zip(spans.tolist(), phones, strict=True)
            if self.classes[p]
        ]

    def judged(self, scores: np.ndarray, path: StatePath) -> tuple[np.ndarray, np.ndarray]:
        """Each scored phone's evidence, and whether it matches the reference at its midpoint."""
        decoded = self.decoded(path)
        truth = labels_at(self.segments, [self.seconds((a + b) / 2) for a, b, _ in decoded])
        right = [
            self.model.fold.get(label or "", label) == name
            for label, (_, _, name) in zip(truth, decoded, strict=True)
        ]
        posteriors = path_posteriors(scores, path.states, self.model.states)
        return segment_evidence(posteriors, [(a, b) for a, b, _ in decoded]), np.array(right, bool)

    def seconds(self, frame: float) -> float:
        return (self.take.first + frame) * self.hop

    def frame_counts(self, scores: np.ndarray) -> dict[str, tuple[int, int]]:
        own = self.classes[: len(self.model.labels)]
        names = sorted(set(own) - {""})
        folded = self.model.by_label(scores) @ np.equal.outer(own, names).astype(np.float32)
        labelled = self.targets >= 0
        truth = np.array(self.classes)[self.targets[labelled] // self.model.states]
        guess = np.array(names)[folded.argmax(axis=1)[labelled]]
        running = np.cumsum(np.log(np.vstack([np.ones(len(names)), folded]) + 1e-30), axis=0)
        wrong = 0
        for segment, name, (start, stop) in zip(
            self.segments, self.segment_classes, self.spans, strict=True
        ):
            if start == stop:  # Shorter than a frame: scored on the nearest one.
                start = min(
                    max(int(segment.middle / self.hop) - self.take.first, 0), len(scores) - 1
                )
                stop = start + 1
            wrong += name not in ("", names[(running[stop] - running[start]).argmax()])
        return {
            "frame_state_error": (
                int((scores.argmax(axis=1) != self.targets)[labelled].sum()),
                int(labelled.sum()),
            ),
            "frame_phone_error": (
                int(((guess != truth) & (truth != "")).sum()),
                int((truth != "").sum()),
            ),
            "segment_error": (wrong, len(self.tokens)),
        }

    def boundary_offsets(self, likelihoods: np.ndarray) -> list[float]:
        """Aligned minus reference times, when the phones are known but the pauses are not."""
        silence, offsets = silence_of(self.model.labels), []
        pause = self.numbers[silence] if silence else None
        parts = groupby(self.segments, lambda s: s.label in self.unseen)
        for run in (run for unseen, part in parts if not unseen for run in unbroken(list(part))):
            spoken = [s for s in run if not is_silence(s.label)]
            start, stop = frame_span(
                replace(run[0], end=run[-1].end), self.hop, self.take.first, len(likelihoods)
            )
            if not 0 < len(spoken) <= stop - start:
                continue
            timed = align_phones(
                likelihoods[start:stop],
                [self.numbers[s.label] for s in spoken],
                self.model.states,
                pause,
            )
            following = [*(s.start for s in spoken[1:]), run[-1].end]
            for s, after, (a, b, _) in zip(
                spoken, following, (t for t in timed if t[2] != pause), strict=True
            ):
                if s is not run[0]:
                    offsets.append(self.seconds(start + a) - s.start)
                if s.end < after:
                    offsets.append(self.seconds(start + b) - s.end)
        return offsets


def score_phones(
    model: Model, featured: Featured, runtime: Runtime, *, boundaries: bool = False
) -> Scores:
    decoder, frames = model.decoder, featured.frames
    assert isinstance(decoder, PhoneDecoder)
    result, takes = Scores(_rules(model)), iter(featured.takes)
    aligning = model.aligner and chain.from_iterable(
        utterance_scores(model.aligner, frames, runtime)
    )
    for batch in utterance_scores(model.network, frames, runtime):
        for scores, path in zip(batch, decoder.decode(batch), strict=True):
            reference = Reference(next(takes), len(scores), featured.hop, model)
            if aligning:
                known = np.where(reference.targets < scores.shape[1], reference.targets, -1)
                realigned = realign_states(next(aligning), known, reference.spans, model.states)
                reference.targets = np.where(known < 0, reference.targets, realigned)
            _add(result, reference, scores, path, decoder)
            if boundaries:
                result.boundary_offsets += reference.boundary_offsets(decoder.likelihoods(scores))
    return result


def _add(
    result: Scores, reference: Reference, scores: np.ndarray, path: StatePath, decoder: PhoneDecoder
) -> None:
    utterance, decoded = reference.take.utterance, reference.decoded(path)
    hypothesis = tuple(name for _, _, name in decoded)
    pairs = edit_pairs(reference.tokens, hypothesis)
    counts = reference.frame_counts(scores)
    counts["phone_error_rate"] = sum(a != b for a, b in pairs), len(reference.tokens)
    evidence, right = reference.judged(scores, path)
    result.utterances.append(Scored(utterance.id, utterance.speaker, counts, hypothesis))
    result.confusions.update(pairs)
    result.confidences += zip(decoder.probabilities(evidence).tolist(), right.tolist(), strict=True)
    result.unseen.update(s.label for s in utterance.segments if s.label in reference.unseen)
    if result.example is None:
        segments = tuple(
            Segment(reference.seconds(a), reference.seconds(b), name) for a, b, name in decoded
        )
        result.example = utterance, Prediction(utterance.id, utterance.end, segments)


def _rules(model: Model) -> dict[str, str]:
    classes = len({model.fold.get(label, label) for label in model.labels} - {""})
    folded = f"{len(model.labels)} phones scored as " if model.fold else ""
    parts = "thirds" if model.states == 3 else f"{model.states} equal parts"
    return {
        "phone_set": f"{folded}{classes} classes",
        "silence_rule": "silence is an ordinary token" + (" (Kaldi's rule)" if model.fold else ""),
        "state_labels": "re-aligned" if model.aligner else parts,
    }
