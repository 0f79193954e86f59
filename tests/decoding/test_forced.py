from itertools import groupby

import numpy as np
import pytest

from dsn_speech.decoding import forced
from dsn_speech.decoding.fit import POOR_FIT, fit_of
from dsn_speech.decoding.forced import NO_WORD, NoRoomError, align_words
from dsn_speech.decoding.graph import LENIENT, STRICT, Costs

PAUSE, FILLER = 3, 4


def every_reading(scores, words, costs):
    """(score, [(start, stop, phone, word)]) of each way to say the words, one state a phone."""
    best_speech, best = scores[:, :PAUSE].max(axis=1), scores.max(axis=1)

    def frames(phone, start, stop):
        if phone == FILLER:
            return (best_speech[start:stop] - costs.filler_frame).sum()
        return (
            scores[start:stop, phone].sum() + (phone == PAUSE) * (stop - start) * costs.pause_bonus
        )

    def say(phones, start, word):
        if not phones:
            yield 0, start, []
            return
        for stop in range(start + 1, len(scores) + 1):
            for score, end, rest in say(phones[1:], stop, word):
                own = (start, stop, phones[0], word)
                yield frames(phones[0], start, stop) + score, end, [own, *rest]

    def go(word, start, last):
        if word == len(words) and start == len(scores):
            yield 0, []
        steps = []
        if last != "pause":
            cost = costs.pause if 0 < word < len(words) else 0
            steps += [(s - cost, word, t, p, "pause") for s, t, p in say([PAUSE], start, NO_WORD)]
        for stop in range(start + 4, len(scores) + 1):
            score = (best[start:stop] - costs.aside_frame).sum() - costs.aside
            steps.append((score, word, stop, [], "aside"))
        if word < len(words):
            for phones in words[word]:
                cost = 0 if phones else costs.optional
                steps += [
                    (s - cost, word + 1, t, p, "word") for s, t, p in say(phones, start, word)
                ]
            cost = costs.skipped_phone * len(words[word][0]) + (last != "skip" and costs.skip)
            steps.append((-cost, word + 1, start, [], "skip"))
        for score, following, stop, phones, kind in steps:
            if score > -np.inf:
                for later, rest in go(following, stop, kind):
                    yield score + later, phones + rest

    return go(0, 0, "")


def by_frame(timed):
    return [(t, phone, word) for start, stop, phone, word, *_ in timed for t in range(start, stop)]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "costs",
    [STRICT.favouring_silence(1), Costs(pause=2, aside=1, skip=3, optional=1, aside_frame=1.5)],
)
def test_alignment_matches_brute_force(seed, costs):
    scores = np.random.default_rng(seed).normal(0, 6, (7, 4)).astype(np.float32)
    words = [[(0, 1), (2,)], [(FILLER,)], [(0,), ()], [(1, 2)]]
    readings = sorted(every_reading(scores, words, costs), reverse=True)
    best = [by_frame(phones) for score, phones in readings if score > readings[0][0] - 1e-4]
    assert by_frame(align_words(scores, words, 1, PAUSE, costs)) in best


def test_fast_speech_is_aligned_and_impossible_speech_refused():
    words = [[[0]], [[1]], [[0]]]
    timed = align_words(np.zeros((3, 6)), words, 3, None)
    assert [phone[:3] for phone in timed] == [(0, 1, 0), (1, 2, 1), (2, 3, 0)]
    with pytest.raises(NoRoomError):
        align_words(np.zeros((2, 6)), words, 3, None)


def speech(words, rng, phones=30):
    """Noisy scores in which a quarter of the phones sound like another, and each word's start."""
    states, starts = [], []
    for word in words:
        starts.append(len(states))
        for phone in word:
            heard = phone if rng.random() > 0.25 else rng.integers(phones - 1)
            states += [(3 * phone + s, 3 * heard + s) for s in range(3) for _ in range(2)]
    scores = rng.normal(-9, 1, (len(states), 3 * phones)).astype(np.float32)
    truth, heard = np.array(states).T
    scores[np.arange(len(states)), truth] = -1.5
    scores[np.arange(len(states)), heard] = 0
    return scores, starts


def vocabulary(rng, count):
    return [tuple(rng.integers(29, size=rng.integers(2, 7)).tolist()) for _ in range(count)]


def word_starts(timed):
    return {word: next(own).start for word, own in groupby(timed, lambda phone: phone.word)}


@pytest.mark.parametrize("repeats", [1, 4])
def test_anchors_give_the_path_of_a_full_search(monkeypatch, repeats):
    rng = np.random.default_rng(0)
    said = vocabulary(rng, 400 // repeats) * repeats
    scores, _ = speech(said, rng)
    written = [[word] for word in [*said[:120], *vocabulary(rng, 40), *said[120:250], *said[280:]]]
    monkeypatch.setattr(forced, "_MOST_CELLS", np.inf)
    whole = align_words(scores, written, 3, 29, LENIENT)
    monkeypatch.setattr(forced, "_MOST_CELLS", 0)
    assert align_words(scores, written, 3, 29, LENIENT) == whole


def test_a_long_passage_that_one_side_lacks_spoils_only_itself():
    rng = np.random.default_rng(1)
    first, aside, unread, last = (vocabulary(rng, count) for count in (300, 900, 2000, 300))
    scores, starts = speech([*aside, *first, *last], rng)
    written = [[word] for word in (*first, *unread, *last)]
    found = word_starts(align_words(scores, written, 3, 29, LENIENT))
    truth = dict(zip([*range(300), *range(2300, 2600)], starts[900:], strict=True))
    assert np.mean([found.get(word) == start for word, start in truth.items()]) > 0.98
    assert len(found.keys() - truth.keys() - {NO_WORD}) < 10


def test_the_fit_tells_a_transcript_from_another():
    rng = np.random.default_rng(2)
    right, wrong = vocabulary(rng, 12), vocabulary(rng, 10)
    scores, _ = speech(right, rng)

    def fit(said):
        words = [[word] for word in said]
        return fit_of(scores, align_words(scores, words, 3, 29, LENIENT), words, 3, 29)[0]

    assert fit(wrong) < POOR_FIT < 0.8 < fit(right)
