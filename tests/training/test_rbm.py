from itertools import product

import torch
from numerical import plain_job

from dsn_speech.core.presets import preset
from dsn_speech.training.frames import Frames
from dsn_speech.training.rbm import Rbm, pretrain
from dsn_speech.training.starts import random_layers


def test_gradient_matches_the_exact_likelihood_of_a_tiny_rbm():
    torch.manual_seed(0)
    w, c, b = (torch.randn(shape).double().requires_grad_() for shape in [(4, 3), (3,), (4,)])
    every_v, every_h = (torch.tensor(list(product([0.0, 1.0], repeat=n))).double() for n in (4, 3))
    joint = every_v @ w @ every_h.T + (every_v @ b)[:, None] + every_h @ c
    log_p = joint.logsumexp(dim=1) - joint.logsumexp(dim=(0, 1))
    seen = torch.tensor([3, 3, 9, 14]).repeat(20_000)
    (-log_p[seen].mean()).backward()

    rbm, data = Rbm(w.detach(), c.detach(), b.detach(), gaussian=False), every_v[seen]
    fantasy = data
    for _ in range(30):  # Long enough for Gibbs sampling to forget the data.
        fantasy = rbm.visible(rbm.hidden(fantasy).bernoulli()).bernoulli()
    out = [torch.empty_like(tensor) for tensor in (w, c, b)]
    rbm.gradient(data, rbm.hidden(data), fantasy, out)

    torch.testing.assert_close(
        [g / len(data) for g in out], [w.grad, c.grad, b.grad], atol=0.01, rtol=0
    )


def test_pretraining_finds_the_direction_in_which_the_data_vary():
    torch.manual_seed(0)
    direction = torch.tensor([1.0, -1, 1, -1, 1, -1]) / 6**0.5
    rows = torch.randn(2000, 6) + 3 * torch.randn(2000, 1).sign() * direction
    settings = preset("dbn", width=(2,), layers=(1,), rbm_epochs=20.0, rbm_rate=0.05)
    job = plain_job(Frames.of(rows, targets=torch.zeros(2000).long()), settings, torch.float32)
    (layer,) = pretrain(job, random_layers(job)[:1])
    assert (direction @ layer.weight / layer.weight.norm(dim=0)).abs().max() > 0.95
