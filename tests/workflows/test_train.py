"""What `train` chooses, and what its options do to the model."""

import numpy as np
import pytest
import torch
from support import (
    RATE,
    SMALL,
    SMALL_VALUES,
    WORDS,
    phone_corpus,
    sets,
    speak,
    word_clip,
    write_audio,
)

from dsn_speech import load, train
from dsn_speech.tasks.registry import load_model


def test_background_teaches_a_clip_model_to_reject_what_it_holds(cli, clips, tmp_path):
    rng = np.random.default_rng(0)

    def near_miss():
        """Two of the three sounds of "up"."""
        return speak(["sil", "a", "i", "sil"], rng)[0]

    write_audio(tmp_path / "noise/long.wav", np.concatenate([near_miss() for _ in range(60)]))
    changes = sets(*SMALL, "augment.copies=2", "model.epochs=8")
    cli("train", clips.corpus, "--background", "noise", "--out", "m", *changes)
    misses = [near_miss() for _ in range(10)]
    with_background = load(tmp_path / "m")

    def accepted(model):
        return sum(model.classify(samples, RATE).label is not None for samples in misses)

    assert accepted(with_background) == 0
    assert accepted(clips.result.model) >= 5
    assert [with_background.classify(word_clip(word, rng), RATE).label for word in WORDS] == list(
        WORDS
    )


def test_a_background_with_no_audio_is_an_error(cli, clips, tmp_path):
    (tmp_path / "empty").mkdir()
    done = cli("train", clips.corpus, "--background", "empty", status=1)
    assert "holds no audio. Give --background a folder" in done.err


def test_a_small_corpus_is_stacked_on_the_english_model_which_stays_as_it_is(tmp_path):
    result = train(phone_corpus(tmp_path / "corpus"), tmp_path / "run", overrides=SMALL_VALUES)
    english = load_model("english")
    stacked = load_model(result.folder)
    frozen = len(english.network.blocks)
    assert (result.base, result.name) == ("english", "DSN (tuned) on english")
    assert len(stacked.network.blocks) == frozen + result.blocks_kept
    torch.testing.assert_close(
        *(
            [block.layers for block in model.network.blocks[:frozen]]
            for model in (stacked, english)
        ),
        rtol=0,
        atol=0,
    )
    assert frozen - 1 in [view.source for view in stacked.network.blocks[frozen].views]
    assert stacked.front_end.fingerprint == english.front_end.fingerprint
    assert len(stacked.trained_on.spans) == len(english.trained_on.spans) + 16
    assert result.phone_error_rate < 10


@pytest.mark.parametrize("options", [{"base": "none"}, {"overrides": {"features.kind": "fbank"}}])
def test_it_is_not_stacked_if_told_so_or_given_other_features(tmp_path, options):
    overrides = SMALL_VALUES | options.pop("overrides", {})
    result = train(
        phone_corpus(tmp_path / "corpus"), tmp_path / "run", overrides=overrides, **options
    )
    assert result.base == ""
    assert len(load_model(result.folder).network.blocks) == result.blocks_kept
