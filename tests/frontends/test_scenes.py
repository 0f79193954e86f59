import numpy as np
import pytest
from support import CHORDS, RATE, phone_corpus, read

from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.mel import plain_log_mel


@pytest.mark.parametrize(("key", "times"), [("pauses", 1), ("repeats", 6)])
def test_labels_lie_where_their_sounds_are_and_pauses_hold_only_the_room(tmp_path, key, times):
    utterances = read(phone_corpus(tmp_path, speakers=1, each=3)).utterances
    front_end = plain_log_mel(FeatureSettings(sample_rate=RATE, mels=64))
    features = compute_features(utterances, front_end, AugmentSettings(**{key: 2}))
    scenes = list(zip(features.examples, features.by_example(), strict=True))[3:]
    assert len(scenes) == 2
    for example, log_mel in scenes:
        assert len(log_mel) == pytest.approx(100 * example.scene.seconds, abs=1)
        heard = example.retimed(example.utterance.segments)
        spoken = [s for s in heard if s.label != "sil" and s.duration > 0.06]
        labels = [s.label for s in spoken]
        assert len(labels) >= 8 * times
        assert labels == labels[: len(labels) // times] * times
        for s in spoken:
            loudest = front_end.band_centres[log_mel[int(100 * s.middle)].argmax()]
            assert np.abs(np.log(np.divide(CHORDS[s.label], loudest))).min() < 0.15
        levels = log_mel.max(dim=1).values
        faintest = min(levels[int(100 * s.middle)] for s in spoken)
        for start, end in example.scene.pauses():
            assert levels[int(100 * start) + 3 : int(100 * end) - 3].median() < faintest
