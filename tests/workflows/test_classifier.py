import numpy as np
import pytest
import soundfile
import soxr
from support import RATE, WORDS, sentence, shared, speak, word_clip, write_audio

import dsn_speech
from dsn_speech import DsnError
from dsn_speech.tasks.scoring import edit_distance


def labels(prediction, silence=True):
    return [s.label for s in prediction.segments if silence or s.label != "sil"]


def test_phones_are_timed_in_seconds_of_the_original(phones):
    samples, truth = sentence(np.random.default_rng(9))
    stereo = np.stack([soxr.resample(samples, RATE, 44100)] * 2, axis=1)
    said = dsn_speech.load(phones.folder).classify(stereo, 44100)
    assert labels(said) == [s.label for s in truth]
    np.testing.assert_allclose([s.end for s in said.segments], [s.end for s in truth], atol=0.03)
    assert said.segments[-1].end == len(stereo) / 44100


def test_a_long_recording_loses_and_doubles_nothing_at_its_seams(phones):
    samples, truth = sentence(np.random.default_rng(9), words=170)
    said = dsn_speech.load(phones.folder).classify(samples, RATE)
    assert truth[-1].end > 120
    assert labels(said) == [s.label for s in truth]


def test_results_do_not_depend_on_the_batch_or_its_order(phones, tmp_path):
    rng, classifier = np.random.default_rng(1), dsn_speech.load(phones.folder)
    paths = [
        write_audio(tmp_path / f"{n}.wav", sentence(rng, 13)[0][: round(s * RATE)])
        for n, s in enumerate([0.4, 10, 0.005])
    ]
    for order in (paths, paths[::-1]):
        for path, batched in zip(order, classifier.classify_files(order), strict=True):
            alone = classifier.classify(path)
            assert labels(batched) == labels(alone) != []
            np.testing.assert_allclose(
                *([s.probability for s in p.segments] for p in (batched, alone)), atol=1e-4
            )


def test_alignment_finds_the_boundaries_and_the_pauses(phones):
    samples, truth = sentence(np.random.default_rng(3))
    classifier, spoken = (
        dsn_speech.load(phones.folder),
        [s.label for s in truth if s.label != "sil"],
    )
    timed = classifier.align(samples, spoken, RATE)
    assert labels(timed) == [s.label for s in truth]
    np.testing.assert_allclose([s.end for s in timed.segments], [s.end for s in truth], atol=0.03)
    assert labels(classifier.align(samples, spoken, RATE, pauses=False)) == spoken
    with pytest.raises(DsnError, match="'x' is not one of the model's phones"):
        classifier.align(samples, "a x", RATE)


def test_a_word_is_found_anywhere_in_its_clip_and_noise_is_rejected(clips):
    rng, classifier = np.random.default_rng(5), dsn_speech.load(clips.folder)
    for word in WORDS:
        said = classifier.classify(word_clip(word, rng, 2.5) / 10, RATE)
        assert (said.label, said.segments) == (word, None)
    assert classifier.classify(word_clip("up", rng), RATE, threshold=1).label is None
    with pytest.raises(DsnError, match="from 0 to 1"):
        classifier.classify(word_clip("up", rng), RATE, threshold=80)
    with pytest.raises(DsnError, match="rate after it"):
        classifier.classify(RATE, word_clip("up", rng))
    for nothing in (rng.normal(0, 0.01, RATE), np.zeros(RATE)):
        said = classifier.classify(nothing, RATE)
        assert said.label is None
        assert said.probability < 0.3
    assert any("Rejection is untested" in note for note in clips.results["notes"])


def test_long_audio_is_searched_and_each_keyword_written_once(clips):
    rng, order = np.random.default_rng(2), ["go", "up", "up", "down"] * 12
    samples, truth = speak([p for word in order for p in ["sil"] * 4 + list(WORDS[word])], rng)
    said = dsn_speech.load(clips.folder).classify(samples, RATE)
    assert labels(said) == order
    np.testing.assert_allclose(
        [s.middle for s in said.segments], [s.middle for s in truth[5::7]], atol=0.15
    )


@pytest.fixture(scope="module")
def english():
    paths = sorted(shared("librispeech-phones").glob("dev/*/*.ogg"))[::12]
    model, speech = dsn_speech.load(), [soundfile.read(path)[0] * 0.9 for path in paths]
    return model, speech, [labels(model.classify(x, RATE), False) for x in speech]


@pytest.mark.parametrize(
    ("change", "rate", "subtype", "most"),
    [
        (lambda x: soxr.resample(x, RATE, 48000) + 0.05, 48000, "PCM_24", 3),
        (lambda x: np.stack([x, 0 * x], axis=1), RATE, "FLOAT", 3),
        (lambda x: x / 10, RATE, "PCM_16", 8),
        (lambda x: np.pad(x, 5 * RATE), RATE, "PCM_16", 8),
        (lambda x: x, RATE, "PCM_U8", 25),
        (lambda x: soxr.resample(x, RATE, 8000), 8000, "PCM_16", 30),
    ],
)
def test_the_ready_model_gives_the_same_speech_the_same_answer(
    english, tmp_path, change, rate, subtype, most
):
    model, speech, before = english
    after = [
        model.classify(write_audio(tmp_path / "a.wav", change(x), rate, subtype=subtype))
        for x in speech
    ]
    changed = sum(edit_distance(a, labels(b, False)) for a, b in zip(before, after, strict=True))
    assert 100 * changed / sum(map(len, before)) <= most
    assert ("narrow" in str(after[0].notes)) == (rate == 8000)


def test_the_ready_model_hears_nothing_in_silence_nor_in_noise_past_its_start():
    model = dsn_speech.load()
    assert labels(model.classify(np.zeros(RATE), RATE), silence=False) == []
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(0, 1e-3, 2 * RATE)
        last = model.classify(noise, RATE).segments[-1]
        assert (last.label, last.start < 0.25) == ("sil", True)
