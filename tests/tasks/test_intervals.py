import numpy as np
import pytest

from dsn_speech.tasks.intervals import difference_interval, error_interval

ERRORS = np.random.default_rng(0).integers(10, 50, 60)
GROUPS = {str(number): [errors, 100] for number, errors in enumerate(ERRORS)}


def test_an_interval_over_many_speakers_is_two_standard_errors_to_each_side():
    spread = 1.96 * ERRORS.std() / len(ERRORS) ** 0.5
    assert error_interval(GROUPS) == pytest.approx(
        [ERRORS.mean() - spread, ERRORS.mean() + spread], abs=0.25
    )


def test_pairing_removes_what_speakers_share():
    better = {name: [errors - 2, 100] for name, (errors, _) in GROUPS.items()}
    assert difference_interval(GROUPS, better) == pytest.approx([2, 2])


@pytest.mark.parametrize("groups", [{"a": [10, 26], "b": [10, 26]}, {"a": [20, 52]}])
def test_few_utterances_that_agree_by_luck_do_not_make_a_narrow_interval(groups):
    # Wilson's bounds are the rates p at which (20 - 52 p)^2 = 1.96^2 x 52 p (1 - p).
    z2 = 1.96**2
    bounds = np.roots([52**2 + 52 * z2, -2 * 20 * 52 - 52 * z2, 20**2])
    assert error_interval(groups) == pytest.approx(sorted(100 * bounds), abs=0.01)


def test_more_errors_than_tokens_still_get_an_interval():
    low, high = error_interval({"a": [7, 5], "b": [9, 5], "c": [0, 0]})
    assert low < 160 < high
