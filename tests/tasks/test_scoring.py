import numpy as np
import pytest
from scipy import stats

from dsn_speech.tasks.scoring import (
    Scored,
    Scores,
    boundary_accuracy,
    calibration,
    edit_pairs,
    interval,
)


def test_counts_are_pooled_not_averaged():
    rows = [
        Scored("a", "", {"clip_error": (1, 1)}, ()),
        Scored("b", "", {"clip_error": (0, 9)}, ()),
    ]
    assert Scores(utterances=rows).summary()["clip_error"] == 10


def test_edit_pairs():
    assert edit_pairs("abcd", "bxde") == [("a", ""), ("b", "b"), ("c", "x"), ("d", "d"), ("", "e")]
    assert edit_pairs("ab", "") == [("a", ""), ("b", "")]


def test_intervals_match_scipy_and_pairing_removes_what_speakers_share():
    errors = np.random.default_rng(0).integers(10, 50, 30)
    groups = {str(n): [e, 100] for n, e in enumerate(errors)}
    expected = stats.bootstrap(
        [errors], np.mean, method="percentile", random_state=0
    ).confidence_interval
    assert interval(groups) == pytest.approx(list(expected), abs=0.4)
    assert interval(
        groups, minus={name: [e - 2, 100] for name, (e, _) in groups.items()}
    ) == pytest.approx([2, 2])


def test_two_utterances_that_agree_by_luck_do_not_make_a_narrow_interval():
    expected = stats.binomtest(20, 52).proportion_ci(method="wilson")
    assert interval({"a": [10, 26], "b": [10, 26]}) == pytest.approx(
        [100 * bound for bound in expected], abs=0.01
    )


def test_calibration_of_an_overconfident_model():
    result = calibration([(0.9, n % 2 == 0) for n in range(100)])
    assert (result["error"], result["brier"], result["brier_of_constant"]) == pytest.approx(
        (40, 0.41, 0.25)
    )


def test_boundary_accuracy():
    assert boundary_accuracy([0.01, -0.015, 0.045, 0.06]) == pytest.approx(
        {"within_10_ms": 25, "within_20_ms": 50, "within_50_ms": 75, "mean_offset_ms": 25}
    )
