import pytest

from dsn_speech.tasks.scoring import (
    Count,
    Scored,
    Scores,
    boundary_accuracy,
    calibration,
    edit_pairs,
)


def test_counts_are_pooled_not_averaged():
    rows = [
        Scored("a", "", {"clip_error": Count(1, 1)}, ()),
        Scored("b", "", {"clip_error": Count(0, 9)}, ()),
    ]
    assert Scores("clip_error", {"set": "test"}, rows).summary().clip_error == 10


def test_edit_pairs():
    assert edit_pairs("abcd", "bxde") == [("a", ""), ("b", "b"), ("c", "x"), ("d", "d"), ("", "e")]
    assert edit_pairs("ab", "") == [("a", ""), ("b", "")]


def test_calibration_of_an_overconfident_model():
    result = calibration([(0.9, n % 2 == 0) for n in range(100)])
    assert (result["error"], result["brier"], result["brier_of_constant"]) == pytest.approx(
        (40, 0.41, 0.25)
    )


def test_boundary_accuracy():
    assert boundary_accuracy([0.01, -0.015, 0.045, 0.06]) == pytest.approx(
        {"within_10_ms": 25, "within_20_ms": 50, "within_50_ms": 75, "mean_offset_ms": 25}
    )
