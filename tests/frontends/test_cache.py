from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import RATE, phone_corpus, write_audio

from dsn_speech.core.settings import AugmentSettings, CorpusSettings, FeatureSettings
from dsn_speech.corpora.layouts import read_corpus
from dsn_speech.formats import audio
from dsn_speech.frontends import feature_set as feature_cache
from dsn_speech.frontends.feature_set import featurise
from dsn_speech.frontends.mel import FrontEnd

FRONT_END = FrontEnd.design(FeatureSettings())


@pytest.fixture
def utterances(tmp_path, monkeypatch):
    monkeypatch.setenv("DSN_SPEECH_CACHE", str(tmp_path / "cache"))
    return read_corpus(
        phone_corpus(tmp_path / "corpus", speakers=2, each=1), CorpusSettings(), FeatureSettings()
    ).utterances


def rows_of(utterances, *options):
    return featurise(utterances, FRONT_END, *options).frames.features.rows.clone()


def test_the_cache_is_used_until_the_audio_changes(utterances, monkeypatch):
    first = rows_of(utterances)
    with monkeypatch.context() as patch:
        patch.setattr(feature_cache, "compute", None)
        assert torch.equal(rows_of(utterances), first)
    source = utterances[0].source
    write_audio(source.path, audio.read_samples(source, RATE)[::-1])
    assert not torch.equal(rows_of(utterances), first)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-100], lambda b: b"", lambda b: b[:99] + b"oops" + b[103:]]
)
def test_a_damaged_cache_is_rebuilt(utterances, tmp_path, damage):
    first = rows_of(utterances)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert torch.equal(rows_of(utterances), first)


def test_runs_that_share_a_cache_do_not_corrupt_it(utterances, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(rows_of, [utterances] * 4))
    torch.testing.assert_close(results, [rows_of(utterances)] * 4)
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_labels_follow_a_perturbed_copy(utterances):
    featured = featurise(
        utterances,
        FRONT_END,
        AugmentSettings(
            copies=3, speed=0.3, padding=0.5, noise=1, noise_snr=(30, 40), narrow_band=0.5, gain=1
        ),
    )
    spoken = (
        [t.retimed(s) for s in t.utterance.segments if s.label != "sil"] for t in featured.takes
    )
    frames = featured.with_targets(spoken, ["S", "a", "i", "s", "ʊ"], 1)
    assert len(set(frames.lengths)) == 8
    for rows, targets in zip(
        frames.features.rows.split(frames.lengths),
        frames.targets.split(frames.lengths),
        strict=True,
    ):
        # Each "a" is low in pitch and each "S" high, which the first cepstrum tells apart.
        assert rows[targets == 1, 1].quantile(0.1) > rows[targets == 0, 1].quantile(0.9)
