"""The clip error and, for keywords, the recall of a search."""

import numpy as np

from dsn_speech.core.records import BACKGROUND_CLASSES
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.clips import class_of
from dsn_speech.decoding.keywords import KeywordDecoder, OperatingPoint
from dsn_speech.frontends.feature_set import FeatureSet
from dsn_speech.model.model import Model
from dsn_speech.tasks.clips.recognition import AnyDecoder, rank_classes
from dsn_speech.tasks.scoring import NOTHING, Scores
from dsn_speech.tasks.summary import Search


def score_clips(
    model: Model[AnyDecoder], features: FeatureSet, about_set: dict[str, str], runtime: Runtime
) -> Scores:
    """A rejection is right only for a clip of a background class."""
    result = Scores("clip_error", about_set)
    all_posteriors = model.posteriors(features.by_example(), runtime)
    peaks = []
    for clip, posteriors in zip(features.utterances, all_posteriors, strict=True):
        truth = class_of(clip)
        answer, ranking = rank_classes(model, posteriors)
        if answer is None:
            answer = truth if truth in BACKGROUND_CLASSES else NOTHING
        result.add_clip(clip.id, clip.speaker, truth, answer)
        best, probability = ranking[0]
        result.confidences.append((probability, best == truth))
        if truth not in model.labels:
            result.unseen[truth] += 1
        elif truth not in BACKGROUND_CLASSES:
            number = model.labels.index(truth)
            peaks.append((number, float(posteriors[:, number].max())))
    if peaks and isinstance(model.decoder, KeywordDecoder):
        result.search = _search(model.decoder, peaks)
    return result


def _search(decoder: KeywordDecoder, peaks: list[tuple[int, float]]) -> Search:
    """From each keyword clip's label, and that label's highest posterior."""

    def recall(point: OperatingPoint) -> float:
        return 100 * float(np.mean([peak >= point.thresholds[label] for label, peak in peaks]))

    curve = [[point.false_alarms, recall(point)] for point in decoder.curve]
    chosen = decoder.chosen
    return Search(recall(chosen), len(peaks), chosen.false_alarms, decoder.minutes, curve)
