import numpy as np
import pytest
from support import SMALL_VALUES, phone_corpus, sentence, write_audio, write_labels

from dsn_speech import DsnError, extract_features, run, save_features, train
from dsn_speech.workflows.recipes import load_recipe


@pytest.mark.parametrize("layout", ["speakers", "one long recording"])
def test_the_splits_are_those_of_a_run_with_the_same_recipe(tmp_path, layout):
    if layout == "speakers":
        phone_corpus(tmp_path / "corpus")
    else:
        samples, segments = sentence(np.random.default_rng(0), words=150)
        write_labels(write_audio(tmp_path / "corpus/a.wav", samples).with_suffix(".phn"), segments)
    result = train(tmp_path / "corpus", tmp_path / "run", overrides=SMALL_VALUES)
    arrays = extract_features(tmp_path / "corpus", result.folder / "recipe.toml")
    assert set(arrays.splits) == {"train", "dev", "test"}
    for split, scores in (("dev", result.dev), ("test", result)):
        features, targets = arrays.sequences(split)
        assert [len(rows) for rows in features] == [len(own) for own in targets]
        assert len(features) == scores.utterances
        assert (np.concatenate(targets) >= 0).sum() == scores.totals["frame_state_error"]


def test_without_a_recipe_whole_speakers_are_held_out(tmp_path):
    arrays = extract_features(phone_corpus(tmp_path))
    assert len(set(zip(arrays.speakers, arrays.splits, strict=True))) == 5
    assert sorted(arrays.splits) == ["dev"] * 4 + ["test"] * 4 + ["train"] * 12
    chosen = extract_features(tmp_path, overrides={"corpus.test_speakers": "spk2"})
    assert set(chosen.speakers[chosen.splits == "test"]) == {"spk2"}
    with pytest.raises(DsnError, match="no speaker 'nobody'"):
        extract_features(tmp_path, overrides={"corpus.test_speakers": "nobody"})


def test_what_is_too_small_to_split_still_gives_its_features(tmp_path):
    corpus = phone_corpus(tmp_path, speakers=1, each=2)
    for place, count in ((corpus, 2), (corpus / "spk0/u0.wav", 1)):
        arrays = extract_features(place)
        assert arrays.splits.tolist() == [""] * count
        assert len(arrays.sequences()[0]) == count
    with pytest.raises(DsnError, match="no split 'train'"):
        arrays.sequences("train")


def test_own_features_replace_a_recipes_audio_and_its_copies(tmp_path):
    save_features(phone_corpus(tmp_path / "corpus"), tmp_path / "own")
    overrides = SMALL_VALUES | {"features.kind": "npy"}
    assert load_recipe("librispeech").augment.copies > 0
    result = run("librispeech", tmp_path / "own", tmp_path / "run", overrides=overrides)
    assert load_recipe(result.folder / "recipe.toml").augment.copies == 0
    with pytest.raises(DsnError, match="augmentation needs audio"):
        run("librispeech", tmp_path / "own", overrides=overrides | {"augment.copies": 1})


def test_a_timit_recipe_lends_its_front_end_to_another_corpus(tmp_path):
    arrays = extract_features(phone_corpus(tmp_path), recipe="timit-paper", splice=True)
    assert arrays.X.shape == (len(arrays.T), 11 * 39)
