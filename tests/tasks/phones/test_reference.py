from pathlib import Path

import numpy as np

from dsn_speech.core.records import Segment, Source, Utterance
from dsn_speech.decoding.viterbi import StatePath
from dsn_speech.frontends.feature_set import Example
from dsn_speech.model.model import Model
from dsn_speech.tasks.phones.reference import Reference


def test_the_metrics_on_a_case_worked_by_hand():
    model = Model(
        "phones", "tuned", ("aa", "ao", "b", "q"), 1, None, None, None, fold={"ao": "aa", "q": ""}
    )
    # Frames: aa aa | q | (b, with no frame) | b b | unlabelled | a label never trained on.
    times = [
        (0, 0.02, "aa"),
        (0.02, 0.03, "q"),
        (0.03, 0.032, "b"),
        (0.032, 0.05, "b"),
        (0.06, 0.07, "zz"),
    ]
    utterance = Utterance("u", Source(Path()), 0, 0.07, tuple(Segment(*t) for t in times))
    reference = Reference(Example(utterance), 7, 0.01, model)
    aa_by_sum, b, weak_aa = (
        [0.3, 0.3, 0.39, 0.01],
        [0.01, 0.01, 0.97, 0.01],
        [0.6, 0.01, 0.38, 0.01],
    )

    counts = reference.frame_counts(np.log([aa_by_sum, aa_by_sum, b, weak_aa, b, b, b]))

    assert counts == {
        "frame_state_error": (5, 6),
        "frame_phone_error": (2, 5),
        "segment_error": (2, 4),
    }
    assert (reference.tokens, reference.unseen) == (["aa", "b", "b", "zz"], ["zz"])
    path = StatePath(np.array([1, 1, 3, 2, 2, 0, 2]), np.array([1, 0, 1, 1, 1, 1, 1], bool))
    assert [name for _, _, name in reference.decoded(path)] == ["aa", "b", "b", "b"]
