import numpy as np
import pytest
import torch
from support import RATE, phone_corpus, read

from dsn_speech.core.settings import AugmentSettings, FeatureSettings
from dsn_speech.frontends.augmentation import change_voice, perturb
from dsn_speech.frontends.feature_set import compute_features
from dsn_speech.frontends.mel import Mel, delta
from dsn_speech.tasks.targets import labelled_frames


def test_a_changed_voice_keeps_its_deltas_true_and_moves_each_coefficient_by_its_own_scale():
    rng, spread = np.random.default_rng(0), np.logspace(0, 2, 13)
    static = torch.tensor(rng.standard_normal((500, 13)) * spread).float()
    rows = torch.cat([static, delta(static)], dim=1).numpy()
    copies = [change_voice(rows, 1, 0.3, rng) for _ in range(50)]
    changed = torch.from_numpy(copies[0])
    torch.testing.assert_close(changed[:, 13:], delta(changed[:, :13]), atol=1e-3, rtol=1e-4)
    moved = np.mean([(copy - rows)[:, :13].std(axis=0) for copy in copies], axis=0)
    np.testing.assert_allclose(moved / spread, 0.3, rtol=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_an_echo_follows_its_sound_dies_away_and_is_the_weaker(seed):
    click = np.zeros(2 * RATE, np.float32)
    click[RATE // 2 : RATE // 2 + 2] = 1, -1
    dry, wet = (
        perturb(click, RATE, AugmentSettings(speed=0, echo=share), np.random.default_rng(seed))
        for share in (0, 1)
    )
    assert len(wet) == len(dry)
    echo = np.square(wet - dry)
    assert echo[: RATE // 2].sum() < 1e-9 > echo[RATE + 2 :].sum()
    assert 3 - 1 < 10 * np.log10(np.square(dry).sum() / echo.sum()) < 15 + 1
    first, second = echo[RATE // 2 :][: RATE // 10].reshape(2, -1).sum(axis=1)
    assert first > 2 * second > 0


def test_labels_follow_a_perturbed_copy(tmp_path):
    utterances = read(phone_corpus(tmp_path, speakers=2, each=1)).utterances
    augment = AugmentSettings(
        copies=3, speed=0.3, padding=0.5, noise=1, noise_snr=(30, 40), narrow_band=0.5, gain=1
    )
    features = compute_features(utterances, Mel.design(FeatureSettings()), augment)
    spoken = (
        e.retimed(s for s in e.utterance.segments if s.label != "sil") for e in features.examples
    )
    frames = labelled_frames(features, spoken, ["S", "a", "i", "s", "ʊ"], 1)
    assert len(set(frames.lengths)) == 8
    for rows, targets in zip(
        frames.utterances(), frames.targets.split(frames.lengths), strict=True
    ):
        # Each "a" is low in pitch and each "S" high, which the first cepstrum tells apart.
        assert rows[targets == 1, 1].quantile(0.1) > rows[targets == 0, 1].quantile(0.9)
