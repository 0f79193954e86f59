"""Sound that arrives in chunks, against a search of the whole recording."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from encoders import features_of, front_end_of
from support import RATE, WORDS, in_a_row, word_clip

import dsn_speech
from dsn_speech import DsnError
from dsn_speech.core.runtime import CPU
from dsn_speech.model.streaming import LivePosteriors
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.layer import Layer
from dsn_speech.workflows import stream as streams


def chunks_of(samples, size):
    return np.split(samples, range(size, len(samples), size))


def places(events):
    return [(event.start, event.end, event.label) for event in events]


@pytest.mark.parametrize("size", [37, 1600, 10**7])
def test_any_size_of_chunk_gives_the_events_of_a_search(keywords, size):
    model = keywords.result.model
    samples, _ = in_a_row(keywords, each=2)
    expected = model.classify(samples, RATE, find=True).segments
    events = list(model.stream(RATE).events(chunks_of(samples, size)))
    assert len(expected) >= 5
    assert places(events) == places(expected)
    ours, theirs = ([e.probability for e in own] for own in (events, expected))
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_second_peak_does_not_come_back_when_the_first_is_forgotten(keywords):
    model = keywords.result.model
    samples, _ = in_a_row(keywords, each=10)
    slow = soxr.resample(samples, RATE, 1.2 * RATE)  # Drawn-out words peak more than once.
    expected = model.classify(slow, RATE, find=True).segments
    assert len(expected) > 5
    assert places(model.stream(RATE).events([slow])) == places(expected)


def test_an_event_comes_soon_after_its_end_and_one_at_the_very_end_is_not_lost(keywords):
    model = keywords.result.model
    samples, _ = in_a_row(keywords, each=2)
    stream = model.stream(RATE)
    timed = [
        (event, (number + 1) * 0.01)
        for number, chunk in enumerate(chunks_of(samples, 160))
        for event in stream.feed(chunk)
    ]
    assert len(timed) >= 5
    assert max(at - event.end for event, at in timed) < 0.6
    first = timed[0][0]
    cut = samples[: round((first.end + 0.1) * RATE)]
    assert [event.label for event in model.stream(RATE).events([cut])] == [first.label]


def test_other_rates_integers_and_stereo_give_the_same_events(keywords):
    model = keywords.result.model
    samples, _ = in_a_row(keywords, each=2)
    expected = model.classify(samples, RATE, find=True).segments
    pcm = (soxr.resample(samples, RATE, 44100) * 20000).astype(np.int16)
    events = list(model.stream(44100).events(chunks_of(np.c_[pcm, pcm], 1024)))
    assert [e.label for e in events] == [e.label for e in expected]
    assert [e.end for e in events] == pytest.approx([e.end for e in expected], abs=0.081)


def test_an_encoders_live_frames_are_those_of_the_whole_recording(whisper, keywords):
    live = {"normalise": "live", "hop_ms": 20, "encoder_seconds": 1.28}
    front_end = front_end_of(whisper, **live)
    samples = in_a_row(keywords, each=1)[0][:70001]
    features = features_of(front_end, samples)
    view = View(FEATURES, (-5, 0, 3), features.mean(dim=0), 1 / features.std(dim=0))
    weight = features.new_tensor(np.random.default_rng(0).normal(0, 0.1, (view.width, 5)))
    network = Stack((Block((view,), "relu", (Layer(weight, weight[0]),)),))
    model = replace(keywords.result.model.trained, front_end=front_end, network=network)
    scores = LivePosteriors(model, CPU)
    parts = [part for chunk in chunks_of(samples, 999) for part in scores.add(chunk)]
    (expected,) = model.posteriors([features], CPU)
    np.testing.assert_allclose(np.concatenate([*parts, scores.finish()]), expected, atol=0.01)


def test_a_model_that_was_trained_frame_by_frame_listens_too(clips):
    rng = np.random.default_rng(3)
    samples = np.concatenate([word_clip(word, rng, 1.5) for word in [*WORDS] * 3])
    events = clips.result.model.stream(RATE).events(chunks_of(samples, 800))
    assert [(event.label, int(event.middle / 1.5)) for event in events] == [
        (word, number) for number, word in enumerate([*WORDS] * 3)
    ]


def test_what_a_stream_holds_does_not_grow(keywords):
    stream = keywords.result.model.stream(RATE)
    search = stream._search
    sizes = []
    for _ in range(3):
        stream.feed(np.random.default_rng(0).standard_normal(8 * RATE))
        sizes.append(
            [len(search._held), len(search._scores._samples), len(search._scores._features)]
        )
    assert sizes[0] == sizes[1] == sizes[2]


def test_it_knows_when_it_is_behind_and_when_it_has_caught_up(keywords, monkeypatch):
    clock = iter([0, 3, 3, 3.5, 4, 4])
    monkeypatch.setattr(streams, "perf_counter", lambda: next(clock))
    stream = keywords.result.model.stream(RATE)
    behind = [stream.feed(np.zeros(n * RATE)) or stream.behind for n in (1, 1, 2)]
    assert behind == [2, 1.5, 0]


def test_wrong_use_is_explained(keywords):
    model = keywords.result.model
    assert list(model.stream(RATE).events([np.empty(0)])) == []
    with pytest.raises(DsnError, match="needs a model of clips"):
        dsn_speech.load().stream(RATE)
    with pytest.raises(DsnError, match="samples a second"):
        model.stream(16)
    with pytest.raises(DsnError, match="frombuffer"):
        model.stream(RATE).feed(b"\x00\x01")
    with pytest.raises(DsnError, match="NaN"):
        model.stream(RATE).feed(np.full(9, np.nan))
    stream = model.stream(RATE)
    stream.finish()
    with pytest.raises(DsnError, match="has finished"):
        stream.feed(np.zeros(9))
