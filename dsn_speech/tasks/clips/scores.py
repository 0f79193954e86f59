"""The clip error."""

from dsn_speech.core.records import BACKGROUND_CLASSES
from dsn_speech.core.runtime import Runtime
from dsn_speech.corpora.clips import class_of
from dsn_speech.decoding.clips import ClipDecoder
from dsn_speech.frontends.feature_set import FeatureSet
from dsn_speech.model.model import Model
from dsn_speech.tasks.clips.recognition import rank_classes
from dsn_speech.tasks.scoring import NOTHING, Scores


def score_clips(
    model: Model[ClipDecoder], features: FeatureSet, about_set: dict[str, str], runtime: Runtime
) -> Scores:
    """A rejection is right only for a clip of a background class."""
    result = Scores("clip_error", about_set)
    all_posteriors = model.posteriors(features.by_example(), runtime)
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
    return result
