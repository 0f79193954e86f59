import sys

import pytest
import torch

from dsn_speech.training.adamw import AdamW


@pytest.mark.parametrize("function", ["present", "missing", "changed"])
def test_steps_match_torchs_optimiser_whatever_becomes_of_its_private_function(
    function, monkeypatch
):
    torch.manual_seed(0)
    gradients = torch.randn(5, 20)
    expected = torch.nn.Parameter(torch.randn(20))
    weights = expected.detach().clone()
    oracle = torch.optim.AdamW([expected], lr=0.1, betas=(0.9, 0.99), eps=1e-6, weight_decay=0.2)
    for own in gradients:
        expected.grad = own
        oracle.step()

    module = sys.modules["torch.optim.adamw"]
    if function == "missing":
        monkeypatch.delattr(module, "adamw")
    elif function == "changed":
        monkeypatch.setattr(module, "adamw", lambda other_arguments: None)
    gradient = torch.zeros(20)
    optimiser = AdamW(weights, gradient)
    for number, own in enumerate(gradients):
        gradient.copy_(own)
        optimiser.step(number, 0.1, 0.2)
    torch.testing.assert_close(weights, expected.detach())
