"""A small set of clips is scored first, and then fitted again with those that were held out."""

import shutil

import numpy as np
import pytest
from support import SMALL_VALUES, WORDS, clip_corpus, word_clip, write_audio

from dsn_speech import DsnError, evaluate, train

QUICK = SMALL_VALUES | {"augment.copies": 0}


def trained(corpus, out, **changes):
    return train(corpus, out, encoder="none", overrides=QUICK | changes)


def heard(result):
    return len({*map(tuple, result.model.trained.trained_on.spans)})


def test_the_scores_are_the_first_fits_and_the_model_is_the_seconds(clips, tmp_path):
    once = trained(clips.corpus, tmp_path / "once", **{"corpus.refit": False})
    twice = trained(clips.corpus, tmp_path / "twice")
    assert (twice.metrics, twice.dev.metrics) == (once.metrics, once.dev.metrics)
    assert twice.notes[:-1] == once.notes
    assert "fitted again with those that were held out, on 36 in all" in twice.notes[-1]
    assert heard(once) < heard(twice) == 36
    clip = next(clips.corpus.rglob("*.wav"))
    assert not np.array_equal(once.model.posteriors(clip), twice.model.posteriors(clip))
    assert any("not a test" in note for note in evaluate(clips.corpus, twice.folder).notes)


def test_a_given_test_set_and_its_copies_are_never_trained_on(tmp_path):
    corpus = clip_corpus(tmp_path / "corpus/train").parent
    rng = np.random.default_rng(1)
    for word in WORDS:
        wav = write_audio(corpus / "test" / word / "given.wav", word_clip(word, rng))
        shutil.copy(wav, corpus / "train" / word / "copy.wav")
    result = trained(corpus, tmp_path / "run")
    assert heard(result) == 36
    assert "on 36 in all" in result.notes[-1]
    assert evaluate(corpus, result.folder).utterances == 3


def test_chosen_test_speakers_are_never_trained_on(clips, tmp_path):
    chosen = {"corpus.pattern": "*_{speaker}_*", "corpus.test_speakers": "p0"}
    assert heard(trained(clips.corpus, tmp_path / "run", **chosen)) == 27


def test_there_is_no_second_fit_if_every_set_is_given(tmp_path):
    rng = np.random.default_rng(1)
    for number, split in enumerate(["train"] * 4 + ["dev", "test"]):
        for word in WORDS:
            write_audio(tmp_path / "corpus" / split / word / f"{number}.wav", word_clip(word, rng))
    result = trained(tmp_path / "corpus", tmp_path / "run")
    assert not any("fitted again" in note for note in result.notes)


def test_timed_labels_have_none(phones, tmp_path):
    with pytest.raises(DsnError, match=r"corpus\.refit is for clips"):
        trained(phones.corpus, tmp_path / "run", **{"corpus.refit": True})
