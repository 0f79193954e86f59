import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import RATE, SMALL_VALUES, phone_corpus, read, sentence, write_audio, write_labels

from dsn_speech import DsnError, run
from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.formats import audio
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.mel import Mel

FRONT_END = Mel.design(FeatureSettings())


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """Lists the cache's files."""
    monkeypatch.setenv("DSN_SPEECH_CACHE", str(tmp_path / "cache"))
    return lambda: set((tmp_path / "cache/features").iterdir())


@pytest.fixture
def utterances(tmp_path):
    return read(phone_corpus(tmp_path / "corpus", speakers=4, each=1)).utterances


@pytest.fixture
def computed(monkeypatch):
    """Grows by one whenever the front end runs on a recording or a copy."""
    calls = []
    real = Mel.__call__
    monkeypatch.setattr(Mel, "__call__", lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def rows_of(utterances, *options):
    return compute_features(utterances, FRONT_END, *options).rows.clone()


@pytest.mark.parametrize("copies", [0, 2])
def test_adding_one_recording_computes_one_recordings_features(tmp_path, computed, copies):
    corpus = phone_corpus(tmp_path / "corpus", splits=["train"] * 3 + ["dev", "test"])
    overrides = SMALL_VALUES | {"augment.copies": copies, "model.blocks": 1}
    run("demo", corpus, tmp_path / "first", overrides=overrides)
    assert len(computed) == 20 + 12 * copies

    samples, segments = sentence(np.random.default_rng(7))
    write_labels(write_audio(corpus / "train/spk0/a.wav", samples).with_suffix(".phn"), segments)
    moved = shutil.move(corpus, tmp_path / "moved")
    computed.clear()
    run("demo", moved, tmp_path / "second", overrides=overrides)
    assert len(computed) == 1 + copies


def test_the_cache_is_used_until_the_audio_or_the_settings_change(utterances, computed):
    first = rows_of(utterances)
    assert torch.equal(rows_of(utterances), first)
    assert len(computed) == 4
    source = utterances[0].source
    write_audio(source.path, audio.read_samples(source, RATE)[::-1])
    assert not torch.equal(rows_of(utterances), first)
    assert len(computed) == 5
    compute_features(utterances, Mel.design(FeatureSettings(normalise="peak")))
    assert len(computed) == 9


def test_more_copies_add_to_those_that_are_stored_but_other_changes_do_not(utterances, computed):
    one = rows_of(utterances, AugmentSettings(copies=1))
    assert torch.equal(rows_of(utterances, AugmentSettings(copies=2))[: len(one)], one)
    assert len(computed) == 12
    rows_of(utterances, AugmentSettings(copies=1, noise=1))
    assert len(computed) == 16


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:-100],
        lambda b: b"",
        lambda b: b[:999] + b"oops" + b[1003:],
        lambda b: b[:20] + b"((((" + b[24:],
        lambda b: b.replace(b"<f4", b"<i4", 1),
    ],
)
def test_a_damaged_file_is_rebuilt(utterances, stored, damage):
    first = rows_of(utterances)
    file = min(stored())
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    assert torch.equal(rows_of(utterances), first)
    assert file.read_bytes() == whole


def test_numpy_opens_a_cached_file(utterances, stored):
    rows = rows_of(utterances[:1])
    np.testing.assert_array_equal(np.load(*stored()), rows)


def test_runs_that_share_a_cache_do_not_corrupt_it(utterances, stored):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(rows_of, [utterances] * 4))
    torch.testing.assert_close(results, [rows_of(utterances)] * 4)
    assert len(stored()) == 4


def test_the_least_recently_used_file_makes_room(utterances, stored, monkeypatch, tmp_path):
    files = []
    for age, utterance in enumerate(utterances[:3]):
        rows_of([utterance])
        (new,) = stored() - set(files)
        os.utime(new, (age, age))
        files.append(new)
    users_own = tmp_path / "cache/features/mine.npy"
    users_own.write_bytes(b"x")
    os.utime(users_own, (0, 0))
    size = sum(file.stat().st_size for file in files)
    monkeypatch.setenv("DSN_SPEECH_CACHE_GB", str(1.15 * size / 1e9))
    rows_of(utterances[:1])
    rows_of(utterances[3:])
    assert [file.exists() for file in (*files, users_own)] == [True, False, True, True]


def test_a_corpus_larger_than_the_cap_keeps_a_part_cached(
    utterances, stored, computed, monkeypatch
):
    monkeypatch.setenv("DSN_SPEECH_CACHE_GB", "0,00011")
    first = rows_of(utterances)
    assert len(stored()) == 2
    assert sum(file.stat().st_size for file in stored()) <= 110_000
    assert torch.equal(rows_of(utterances), first)
    assert len(computed) == 4 + 2


@pytest.mark.parametrize("cap", ["lots", "-1", "nan"])
def test_a_cap_that_is_no_size_is_named(utterances, monkeypatch, cap):
    monkeypatch.setenv("DSN_SPEECH_CACHE_GB", cap)
    with pytest.raises(DsnError, match="DSN_SPEECH_CACHE_GB is"):
        rows_of(utterances)
