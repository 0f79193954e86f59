"""One utterance's labels, and a model's errors against them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dsn_speech.core.limits import LABEL_OVERRUN_SECONDS
from dsn_speech.core.phone_sets import is_silence
from dsn_speech.core.records import UNLABELLED, Segment
from dsn_speech.decoding.phones import path_posteriors, segment_evidence
from dsn_speech.decoding.states import realign_states
from dsn_speech.decoding.viterbi import StatePath
from dsn_speech.frontends.feature_set import Example
from dsn_speech.model.model import Model
from dsn_speech.tasks.scoring import Count, edit_distance, labels_at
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
    A transcript does not say where the pauses are, so against one they are not scored.
    """

    def __init__(self, example: Example, frames: int, hop: float, model: Model[Any]):
        self.utterance = example.utterance
        self.segments = example.utterance.segments
        self.first = example.first
        self.hop = hop
        self.model = model
        self.unseen = sorted({s.label for s in self.segments} - set(model.labels))
        labels = [*model.labels, *self.unseen]
        self.numbers = {label: number for number, label in enumerate(labels)}
        self.classes = [model.fold.get(label, label) for label in labels]
        if self.utterance.transcript:
            self.classes = ["" if is_silence(name) else name for name in self.classes]
        self.targets = frame_targets(
            self.segments, self.numbers, model.states, hop=hop, first=self.first, count=frames
        )
        self.spans = [frame_span(s, hop, self.first, frames) for s in self.segments]
        self.segment_classes = [self.classes[self.numbers[s.label]] for s in self.segments]
        self.tokens = [name for name in self.segment_classes if name]

    def realign(self, aligner_scores: np.ndarray) -> None:
        """Re-time the states within each phone that the model has."""
        known = np.where(self.targets < aligner_scores.shape[1], self.targets, UNLABELLED)
        realigned = realign_states(aligner_scores, known, self.spans, self.model.states)
        self.targets = np.where(known == UNLABELLED, self.targets, realigned)

    def decoded(self, path: StatePath) -> list[tuple[int, int, str]]:
        """(start, stop, class) of each decoded phone whose middle is in labelled time."""
        spans = np.array(path.spans())
        spans = spans[self.targets[spans.sum(axis=1) // 2] >= 0]
        phones = (path.states[spans[:, 0]] // self.model.states).tolist()
        return [
            (start, stop, self.classes[phone])
            for (start, stop), phone in zip(spans.tolist(), phones, strict=True)
            if self.classes[phone]
        ]

    def edits(self, path: StatePath) -> int:
        """The phones that are wrong, missing or extra."""
        return edit_distance(self.tokens, [name for _, _, name in self.decoded(path)])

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
        return (self.first + frame) * self.hop

    def frame_counts(self, scores: np.ndarray) -> dict[str, Count]:
        """The metrics that need no decoding, from (frames, outputs) log posteriors."""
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
                start = min(max(int(segment.middle / self.hop) - self.first, 0), len(scores) - 1)
                stop = start + 1
            if name and name != names[(running[stop] - running[start]).argmax()]:
                wrong += 1
        return {
            "frame_state_error": Count(
                int((scores.argmax(axis=1) != self.targets)[labelled].sum()),
                int(labelled.sum()),
            ),
            "frame_phone_error": Count(
                int(((guess != truth) & (truth != "")).sum()),
                int((truth != "").sum()),
            ),
            "segment_error": Count(wrong, len(self.tokens)),
        }
