"""The four phone metrics, calibration and boundary accuracy. docs/timit.md defines them."""

from collections.abc import Sequence

import numpy as np

from dsn_speech.core.records import Prediction, Segment
from dsn_speech.core.runtime import Runtime
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.decoding.viterbi import StatePath
from dsn_speech.frontends.feature_set import FeatureSet
from dsn_speech.model.model import Model
from dsn_speech.networks.inference import batched_scores, frame_scores
from dsn_speech.networks.probes import EveryDepth
from dsn_speech.tasks.phones.aligning.boundaries import BoundaryScorer
from dsn_speech.tasks.phones.reference import Reference
from dsn_speech.tasks.scoring import Count, Scored, Scores, edit_pairs


def score_phones(
    model: Model[PhoneDecoder],
    features: FeatureSet,
    about_set: dict[str, str],
    runtime: Runtime,
    *,
    boundaries: bool = False,
) -> Scores:
    """With `boundaries`, each utterance's phones are also aligned, and their times scored."""
    untimed = [bool(example.utterance.transcript) for example in features.examples]
    result = Scores("phone_error_rate", about_set | _rules(model, untimed))
    scorer = BoundaryScorer(model) if boundaries else None
    recordings = features.by_example()
    aligning = frame_scores(model.aligner, recordings, runtime) if model.aligner else None
    examples = iter(features.examples)
    for batch in batched_scores(model.network, recordings, runtime):
        for scores, path in zip(batch, model.decoder.decode(batch), strict=True):
            reference = Reference(next(examples), len(scores), features.hop, model)
            if aligning:
                reference.realign(next(aligning))
            _add(result, reference, scores, path, model.decoder, by_frame=not all(untimed))
            if scorer and not reference.utterance.transcript:
                result.boundary_offsets += scorer.offsets(reference, scores)
    return result


def phone_error_rates(
    model: Model[PhoneDecoder], network: EveryDepth, features: FeatureSet, runtime: Runtime
) -> list[float]:
    """In percent, at each depth of the `network`, from one pass through it."""
    edits = np.zeros(network.depths)
    phones = 0
    examples = iter(features.examples)
    for batch in batched_scores(network, features.by_example(), runtime):
        references = [Reference(next(examples), len(own), features.hop, model) for own in batch]
        phones += sum(len(reference.tokens) for reference in references)
        by_depth = [part for own in batch for part in np.split(own, network.depths, axis=1)]
        paths = iter(model.decoder.decode(by_depth))
        for reference in references:
            edits += [reference.edits(next(paths)) for _ in range(network.depths)]
    return (100 * edits / max(phones, 1)).tolist()


def _add(
    result: Scores,
    reference: Reference,
    scores: np.ndarray,
    path: StatePath,
    decoder: PhoneDecoder,
    *,
    by_frame: bool,
) -> None:
    """Only times that the corpus gave can be scored `by_frame`."""
    utterance = reference.utterance
    decoded = reference.decoded(path)
    hypothesis = tuple(name for _, _, name in decoded)
    pairs = edit_pairs(reference.tokens, hypothesis)
    counts = reference.frame_counts(scores) if by_frame else {}
    if utterance.transcript:
        counts = dict.fromkeys(counts, Count(0, 0))
    counts["phone_error_rate"] = Count(sum(a != b for a, b in pairs), len(reference.tokens))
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


def _rules(model: Model[PhoneDecoder], untimed: Sequence[bool]) -> dict[str, str]:
    classes = len({model.fold.get(label, label) for label in model.labels} - {""})
    folded = f"{len(model.labels)} phones scored as " if model.fold else ""
    whose_rule = " (Kaldi's rule)" if model.fold else ""
    parts = "thirds" if model.states == 3 else f"{model.states} equal parts"
    rules = {
        "phone_set": f"{folded}{classes} classes",
        "silence_rule": f"silence is an ordinary token{whose_rule}",
    }
    if all(untimed):
        return rules | {"silence_rule": "scored against transcripts, without pauses"}
    if any(untimed):
        rules["silence_rule"] += f", except in {sum(untimed)} utterances scored against transcripts"
    return rules | {"state_labels": "re-aligned" if model.aligner else parts}
