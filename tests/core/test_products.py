import numpy as np
import pytest
import torch

from dsn_speech.core import products
from dsn_speech.core.runtime import CPU
from dsn_speech.training.ridge import NormalEquations


@pytest.fixture(params=[False, True], ids=["default", "onednn"], autouse=True)
def library(request, monkeypatch):
    """Both libraries run on any x86 processor, whichever is the faster there."""
    if request.param and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(products, "_onednn_wins", lambda: request.param)
    monkeypatch.setattr(products, "_FEWEST_TERMS", 1)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.parametrize("with_bias", [False, True])
def test_a_product_matches_numpy(layout, with_bias):
    random = np.random.default_rng(0)
    left, right, bias = (random.normal(size=size) for size in [(71, 34), (34, 19), 19])
    views = [torch.from_numpy(layout(x, np.float32))[1:] for x in (left, right)]
    result = products.product(
        views[0][:, 1:], views[1], torch.tensor(bias).float() if with_bias else None
    )
    np.testing.assert_allclose(result, left[1:, 1:] @ right[1:] + with_bias * bias, atol=1e-4)


def test_the_closed_form_over_several_panels_matches_least_squares():
    random = np.random.default_rng(0)
    hidden, targets = random.normal(size=(900, 300)), random.integers(4, size=900)
    sums = NormalEquations(300, 4, CPU.device)
    sums.add(torch.tensor(hidden).float(), torch.tensor(targets))
    expected = np.linalg.lstsq(np.c_[hidden, np.ones(900)], np.eye(4)[targets])[0]
    np.testing.assert_allclose(sums.solve(1e-9, CPU)[0], expected, atol=1e-5)


def test_a_torch_without_the_private_operator_gets_the_public_product(monkeypatch):
    def missing(*arguments):
        raise AttributeError("no such operator")

    monkeypatch.setattr(products, "_onednn_product", missing)
    monkeypatch.setattr(products, "_onednn_works", products._onednn_works.__wrapped__)
    left, right = torch.randn(5, 4), torch.randn(4, 3)
    torch.testing.assert_close(products.product(left, right), left @ right)
