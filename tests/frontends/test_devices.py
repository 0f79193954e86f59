import pytest
import torch

from dsn_speech.core.settings import FeatureSettings
from dsn_speech.frontends.mel import Mel

SAMPLES = torch.randn(800_000, generator=torch.Generator().manual_seed(0)).numpy()


def front_end():
    torch.manual_seed(0)
    return Mel(FeatureSettings(), torch.rand(257, 24), torch.randn(24, 13))


def test_features_stay_on_the_device():
    assert front_end().to(torch.device("meta"))([SAMPLES[:4000]]).device.type == "meta"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_features_agree_on_cuda():
    on_gpu = front_end().to(torch.device("cuda"))([SAMPLES])
    torch.testing.assert_close(on_gpu.cpu(), front_end()([SAMPLES]), atol=1e-3, rtol=0)
