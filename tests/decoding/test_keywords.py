import numpy as np
import pytest

from dsn_speech.decoding.keywords import KeywordDecoder, OperatingPoint

STEP = 4
DECODER = KeywordDecoder(
    quiet=0,
    other=1,
    rejects=(0, 1),
    clip_frames=50,
    step=STEP,
    lengths=(25, 25, 24, 24),
    chosen=OperatingPoint(1.0, (1, 1, 0.6, 0.9)),
    curve=(),
    minutes=60,
)


def posteriors(peaks, rows=60):
    """`peaks` has the row, word and probability of each."""
    values = np.zeros((rows, 4))
    for row, word, probability in peaks:
        values[row, word] = probability
    values[:, 0] = 1 - values.sum(axis=1)
    return values.repeat(STEP, axis=0)


def found(peaks, threshold=None):
    events = DECODER.find(posteriors(peaks), threshold)
    return [(event.stop // STEP, event.word) for event in events]


def test_each_keyword_has_its_own_threshold_unless_one_is_given():
    peaks = [(10, 2, 0.7), (30, 3, 0.7), (50, 3, 0.95)]
    assert found(peaks) == [(10, 2), (50, 3)]
    assert found(peaks, 0.5) == [(10, 2), (30, 3), (50, 3)]
    assert found(peaks, 0.8) == [(50, 3)]


def test_a_word_with_two_peaks_is_one_event_but_another_word_may_follow_closely():
    assert found([(10, 2, 0.7), (11, 2, 0.8), (15, 2, 0.99), (30, 2, 0.9)]) == [(11, 2), (30, 2)]
    first, second = DECODER.find(posteriors([(10, 2, 0.9), (15, 3, 0.95)]))
    assert (first.word, second.word, second.start) == (2, 3, first.stop)


def test_a_lowered_threshold_loses_no_event_to_a_faint_one_before_it():
    assert found([(8, 3, 0.2), (10, 2, 0.9)], threshold=0) == [(10, 2)]


def test_a_clip_has_the_odds_of_its_best_moment():
    probabilities = DECODER.probabilities(posteriors([(10, 2, 0.75), (20, 3, 0.5)]))
    assert probabilities == pytest.approx(np.array([1, 0, 3, 1]) / 5)


def test_dev_teaches_that_other_words_raise_both_detectors():
    def clip(first, second):
        return posteriors([(10, 2, first), (20, 3, second)])

    clips = [clip(0.99, 0.01), clip(0.01, 0.99), clip(0.9, 0.9)] * 30
    fitted = DECODER.fitted(clips, np.array([2, 3, 0] * 30))
    assert DECODER.probabilities(clips[2]).argmax() == 2
    assert [fitted.probabilities(own).argmax() for own in clips[:3]] == [2, 3, 0]
