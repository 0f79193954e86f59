from itertools import pairwise

import numpy as np
import pytest

from dsn_speech.decoding import viterbi as search
from dsn_speech.decoding.phones import PhoneDecoder
from dsn_speech.decoding.states import realign_states
from dsn_speech.decoding.viterbi import CUT_PHONE_COST, viterbi


def every_path(scores, transitions, states):
    """(score, states, begins) of each legal path, by walking them all."""
    paths = [
        (scores[0, s] - CUT_PHONE_COST * (s % states > 0), [s], [True])
        for s in range(scores.shape[1])
    ]
    for row in scores[1:]:
        longer = []
        for score, path, begins in paths:
            here = path[-1]
            moves = [(here, 0, False)]
            if here % states < states - 1:
                moves.append((here + 1, 0, False))
            else:
                moves += [
                    (q * states, cost, True) for q, cost in enumerate(transitions[here // states])
                ]
            longer += [
                (score + cost + row[s], [*path, s], [*begins, new]) for s, cost, new in moves
            ]
        paths = longer
    return [(score - CUT_PHONE_COST * (p[-1] % states < states - 1), p, b) for score, p, b in paths]


@pytest.mark.parametrize("states", [1, 2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_viterbi_matches_brute_force(states, seed):
    rng = np.random.default_rng(seed)
    transitions = rng.normal(0, 2, (3, 3))
    batch = [rng.normal(0, 4, (frames, 3 * states)) for frames in (5, 1, 7, 2)]
    for scores, found in zip(batch, viterbi(batch, transitions), strict=True):
        _, path, begins = max(every_path(scores, transitions, states))
        assert (found.states.tolist(), found.begins.tolist()) == (path, begins)


def test_a_repeated_phone_stays_two_segments():
    (path,) = viterbi([np.log(np.eye(6)[[0, 1, 2, 0, 1, 2]] + 1e-9)], np.zeros((2, 2)))
    assert path.spans() == [(0, 3), (3, 6)]


def test_realignment_moves_states_but_not_phone_boundaries():
    wanted = [3, 4, 4, 4, 4, 5, 1, 0, 0, 1, 2]
    thirds = np.array([3, 3, 4, 4, 5, 5, 1, 0, 1, 1, 2])
    assert (
        realign_states(np.eye(6)[wanted], thirds, [(0, 6), (6, 7), (7, 11)], 3).tolist() == wanted
    )


def test_bigram_is_a_distribution_that_follows_its_counts():
    bigram = np.exp(PhoneDecoder.count(np.ones(3), [[0, 1, 0, 1, 0, 1], [0, 2]], 3).log_bigram)
    np.testing.assert_allclose(bigram.sum(axis=1), 1, rtol=1e-6)
    assert all(a > b > 0 for a, b in pairwise(bigram[0, [1, 2, 0]]))


def test_tuning_climbs_to_the_best_weights():
    def errors(d):
        return abs(d.prior_weight - 1) + abs(d.bigram_weight - 3.5) + abs(d.phone_bonus - 0.3) / 10

    best = PhoneDecoder.count(np.ones(2), [], 2).tuned(errors)
    assert (best.prior_weight, best.bigram_weight, best.phone_bonus) == (
        1,
        3.5,
        pytest.approx(0.3, abs=0.5),
    )


@pytest.mark.parametrize("weight", [0.0, 2.0, 5.0])
def test_many_labels_decode_as_if_every_pair_were_tried(weight, monkeypatch):
    rng, phones = np.random.default_rng(0), 300
    sequences = rng.zipf(1.3, (50, 40)) % phones
    bigram = PhoneDecoder.count(np.ones(2 * phones), sequences.tolist(), phones).log_bigram
    transitions, batch = weight * bigram + 4, [rng.normal(0, 4, (n, 2 * phones)) for n in (60, 9)]
    assert search._prepared(transitions).values_a_row < 2000 + phones
    quick = viterbi(batch, transitions)
    monkeypatch.setattr(search, "_MANY_PHONES", phones + 1)
    for found, expected in zip(quick, viterbi(batch, transitions), strict=True):
        np.testing.assert_array_equal(found.states, expected.states)
