"""Keywords mixed into read speech that does not contain them, for clips.py."""

from pathlib import Path

import numpy as np

from dsn_speech.core.records import Source
from dsn_speech.corpora.corpus import Corpus
from dsn_speech.formats.audio import read_samples
from dsn_speech.workflows.classifier import Classifier

RATE = 16000
ALARMS_AN_HOUR = 10
SECONDS_APART = 3


def detections(
    classifier: Classifier, clips: Corpus, speech: Path, split: str, threshold: float | None
) -> tuple[list[float], list[float], float]:
    """Each planted keyword's probability (0 if missed), each false alarm's, and the hours searched.

    A keyword is spliced in every three seconds, at the level of the speech around it. One that is
    taken for another is a miss and a false alarm.
    """
    words = {label for label in classifier.labels if not label.startswith("_")}
    keywords = [u for u in clips.split(split) if u.segments[0].label in words]
    rng = np.random.default_rng(0)
    order = iter(rng.permutation(len(keywords)))
    hits = []
    alarms = []
    samples = 0
    for path in sorted((speech / split).rglob("*.ogg")):
        if words & set(path.with_suffix(".txt").read_text().lower().split()):
            continue
        talk = read_samples(Source(path), RATE)
        parts = []
        planted = []
        for start in range(0, len(talk), SECONDS_APART * RATE):
            parts.append(talk[start : start + SECONDS_APART * RATE])
            keyword = keywords[next(order)]
            word = read_samples(keyword.source, RATE)
            at = sum(map(len, parts)) / RATE
            parts.append(word * np.float32(abs(talk).max() / abs(word).max() * rng.uniform(0.5, 1)))
            planted.append((at, at + len(word) / RATE, keyword.segments[0].label))
        found = list(
            classifier.classify(
                np.concatenate(parts), RATE, find=True, threshold=threshold
            ).segments
            or ()
        )
        for start_time, end_time, label in planted:
            own = [s for s in found if s.label == label and start_time <= s.middle <= end_time]
            best = max(own, key=lambda s: s.probability or 0, default=None)
            hits.append(best.probability or 0 if best else 0)
            found = [s for s in found if s is not best]
        alarms += [s.probability or 0 for s in found]
        samples += sum(map(len, parts))
    return hits, alarms, samples / RATE / 3600


def recall_and_false_alarms(classifier: Classifier, clips: Corpus, speech: Path) -> str:
    """At the model's own thresholds, and at one for all that gives ten an hour on dev."""
    _, alarms, hours = detections(classifier, clips, speech, "dev", 0)
    of_dev = [*sorted(alarms, reverse=True), *[0.0] * 99][int(ALARMS_AN_HOUR * hours)] + 1e-6
    lines = []
    for name, threshold in (("its own thresholds", None), (f"dev's, {of_dev:.3f}", min(of_dev, 1))):
        hits, alarms, hours = detections(classifier, clips, speech, "test", threshold)
        lines.append(
            f"at {name}: recall {np.mean(np.array(hits) > 0):.1%} of {len(hits)}, {len(alarms)} "
            f"false alarms in {60 * hours:.0f} minutes, or {len(alarms) / hours:.0f} an hour"
        )
    return "; ".join(lines)
