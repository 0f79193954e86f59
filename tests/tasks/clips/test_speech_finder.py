import numpy as np
import pytest
from support import RATE, speak

from dsn_speech.core.settings import FeatureSettings
from dsn_speech.frontends.mel import plain_log_mel
from dsn_speech.tasks.clips.speech_finder import find_speech


@pytest.mark.parametrize(("noise", "zeros"), [(0, 0), (0.0003, 0), (0.0003, RATE)])
def test_the_word_is_found_and_not_the_room(noise, zeros):
    rng = np.random.default_rng(0)
    word, _ = speak("aiS", rng)
    clip = np.pad(word, 2 * RATE) + rng.normal(0, noise, len(word) + 4 * RATE)
    log_mel = plain_log_mel(FeatureSettings(normalise="peak"))([np.pad(clip, (0, zeros))])
    (span,) = find_speech(log_mel.numpy(), 0.01)
    assert span == pytest.approx((2, 2 + len(word) / RATE), abs=0.1)
