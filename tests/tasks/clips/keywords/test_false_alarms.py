from itertools import pairwise

import numpy as np
import pytest

from dsn_speech.tasks.clips.keywords.peaks import count_over, level_of
from dsn_speech.tasks.clips.keywords.shipped import ON_ENCODER, ON_MFCCS, read_shipped


@pytest.mark.parametrize("count", [0.3, 3, 50])
def test_a_level_is_passed_as_often_as_was_asked_in_other_draws(count):
    rng = np.random.default_rng(0)
    draws = -np.sort(-rng.exponential(size=(400, 2000)))
    levels = np.array([level_of(own, count) for own in draws])
    passed = (np.roll(draws, 1, axis=0) > levels[:, None]).sum(axis=1).mean()
    assert 0.8 * count < passed < 1.7 * count
    assert count_over(draws[0], levels[0]) == pytest.approx(count)


@pytest.mark.parametrize("name", [ON_MFCCS, ON_ENCODER])
def test_the_shipped_sound_is_hours_long_and_knows_where_a_name_is_said(name):
    shipped = read_shipped(name)
    assert shipped.running * 0.08 > 2 * 3600
    assert abs(shipped.rows().mean()) < 0.01 < 0.9 < shipped.rows().std() < 1.1
    said = shipped.words.split()
    pairs = [n + 1 for n, pair in enumerate(pairwise(said)) if pair == ("of", "a")]
    assert len(pairs) > 5
    assert shipped.ends_of("Of_A").tolist() == shipped.spans[pairs, 1].tolist()
    assert len(shipped.ends_of("cmd-07")) == len(shipped.ends_of("?")) == 0
