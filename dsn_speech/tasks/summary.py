"""A set's scores, under the names that results.json gives them."""

from dataclasses import dataclass
from typing import Any

METRICS = {
    "frame_state_error": "Frame state error",
    "frame_phone_error": "Frame phone error",
    "segment_error": "Segment error",
    "phone_error_rate": "Phone error rate",
    "clip_error": "Clip error",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Metrics:
    """Error rates in percent, and what they were measured on. What does not apply is None.

    Attributes:
        headline: The name of the metric by which models are compared.
        set: The name of the set that was scored.
        speaker_rule: Whether its speakers are in the training set too.
    """

    frame_state_error: float | None = None
    frame_phone_error: float | None = None
    segment_error: float | None = None
    phone_error_rate: float | None = None
    clip_error: float | None = None
    headline: str
    set: str
    speaker_rule: str | None = None
    phone_set: str | None = None
    silence_rule: str | None = None
    state_labels: str | None = None

    @property
    def metrics(self) -> dict[str, float]:
        """Those that apply, by name."""
        return {name: value for name in METRICS if (value := getattr(self, name)) is not None}

    @property
    def accuracy(self) -> float | None:
        """100 less the clip error."""
        return None if self.clip_error is None else 100 - self.clip_error

    @property
    def rules(self) -> str:
        """What was scored, and how, in words."""
        states = self.state_labels and f"state labels: {self.state_labels}"
        parts = (f"set: {self.set}", self.speaker_rule, self.phone_set, self.silence_rule, states)
        return "; ".join(filter(None, parts))


@dataclass(frozen=True)
class Search:
    """What a search for keywords finds, at the model's own thresholds.

    Attributes:
        recall: The percentage of so many `clips` of the keywords.
        false_alarms: An hour, as measured in so many `minutes` of other sound.
        curve: [false alarms, recall] at other thresholds.
    """

    recall: float
    clips: int
    false_alarms: float
    minutes: float
    curve: list[list[float]]

    def __str__(self) -> str:
        alarms = f"{self.false_alarms:.1f}" if self.false_alarms >= 0.1 else "under 0.1"
        return (
            f"a search finds {self.recall:.1f}% of {self.clips} keyword clips, with {alarms} false "
            f"alarms an hour by a count in {self.minutes:.0f} minutes of other sound"
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(Metrics):
    """The metrics, and what a reader needs to trust them.

    Attributes:
        speakers: How many are known by name.
        totals: For each metric, how many frames, phones or clips it counts.
        intervals: For each metric, the low and high ends of its 95% interval.
        unseen_labels: How often each label occurs that the model lacks.
    """

    utterances: int
    speakers: int
    totals: dict[str, int]
    intervals: dict[str, list[float]]
    unseen_labels: dict[str, int]
    calibration: dict[str, Any] | None = None
    boundaries: dict[str, float] | None = None
    search: Search | None = None

    def __repr__(self) -> str:
        errors = ", ".join(f"{name} {error:.2f}%" for name, error in self.metrics.items())
        return f"<Scores on {self.set}: {errors}>"
