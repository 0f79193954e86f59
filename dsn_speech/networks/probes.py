"""Stacks that give something other than their answer, to run in the same batches and windows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dsn_speech.networks.dsn import Stack, mean_answer


@dataclass(frozen=True)
class TopEstimates(Stack):
    """Gives what the top block passes up, repeated for each frame of its stride."""

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        *_, (passed, _) = self.climb(features, lengths, answering=0)
        return passed.values.repeat_interleave(passed.stride, dim=1)[:, : features.shape[1]]

    @property
    def n_outputs(self) -> int:
        return self.blocks[-1].n_estimates

    @property
    def reach(self) -> int:
        return super().reach + self.blocks[-1].stride


@dataclass(frozen=True)
class EveryDepth(Stack):
    """Gives side by side the answers of the stack as if cut at each of its top `depths` blocks."""

    depths: int = 1

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        logits = self.top_logits(features, lengths, self.depths)
        answers = [
            mean_answer(logits[depth - blocks_averaged(self.average, depth) : depth])
            for depth in range(1, self.depths + 1)
        ]
        return torch.cat(answers, dim=-1)

    @property
    def n_outputs(self) -> int:
        return self.depths * self.blocks[-1].n_outputs


def blocks_averaged(wanted: int, depth: int) -> int:
    """Of `depth` blocks. The first sees no estimates, and is too weak to be averaged in."""
    return max(1, min(wanted, depth - 1))
