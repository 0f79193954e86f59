import numpy as np
import torch

from dsn_speech.frontends.augmentation import change_voice
from dsn_speech.frontends.mel import delta


def test_a_changed_voice_keeps_its_deltas_true_and_moves_each_coefficient_by_its_own_scale():
    rng, spread = np.random.default_rng(0), np.logspace(0, 2, 13)
    static = torch.tensor(rng.standard_normal((500, 13)) * spread).float()
    rows = torch.cat([static, delta(static)], dim=1).numpy()
    copies = [change_voice(rows, 1, 0.3, rng) for _ in range(50)]
    changed = torch.from_numpy(copies[0])
    torch.testing.assert_close(changed[:, 13:], delta(changed[:, :13]), atol=1e-3, rtol=1e-4)
    moved = np.mean([(copy - rows)[:, :13].std(axis=0) for copy in copies], axis=0)
    np.testing.assert_allclose(moved / spread, 0.3, rtol=0.15)
