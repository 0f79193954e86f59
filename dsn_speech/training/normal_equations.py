"""The sums from which the closed form finds U. Symbols are as in `dsn_speech.training.ridge`."""

import torch
from torch import Tensor

from dsn_speech.core.errors import DsnError
from dsn_speech.core.products import by_onednn, integer_product, product
from dsn_speech.core.runtime import Runtime

_PANEL = 128
_INTEGER_PANEL = 512
_CACHE_LINE = 16
# Adding to the float64 sums costs units^2 for any number of rows, so many wait for their turn.
_INTEGER_ROWS = 1 << 13


def spaced_rows(like: Tensor, width: int) -> Tensor:
    """An empty buffer with as many rows as `like`, and a gap after each.

    Rows a power of two apart compete for the same cache sets, which slows H'H by a tenth.
    """
    return like.new_empty(len(like), width + _CACHE_LINE)[:, :width]


class NormalEquations:
    """Sums of [H 1]'[H 1] and [H 1]'T. Products are in H's type, and the sums in float64."""

    def __init__(self, units: int, n_outputs: int, device: torch.device):
        self._gram = torch.zeros(units, units, dtype=torch.float64, device=device)
        self._by_target = self._gram.new_zeros(n_outputs, units + 1)

    def add(self, hidden: Tensor, targets: Tensor) -> None:
        """Add a chunk: H as (frames, units), and (frames,) class numbers in place of T."""
        self.add_without_targets(hidden)
        self._add_by_target(hidden, targets)

    def add_sums(self, gram: Tensor, by_target: Tensor, weight: float) -> None:
        """Add H'H and T'[H 1] of frames that each count `weight` times."""
        self._gram.add_(gram, alpha=weight)
        self._by_target.add_(by_target, alpha=weight)

    def add_without_targets(self, hidden: Tensor) -> None:
        """Add to H'H alone, which makes U answer 0 along these rows."""
        # H'H is symmetric, so only the panels on and below its diagonal are formed.
        panel = _PANEL if hidden.device.type == "cpu" else 8 * _PANEL
        units = hidden.T.contiguous() if by_onednn(hidden) else hidden.T
        for start in range(0, len(units), panel):
            span = slice(start, start + panel)
            self._gram[start:, span] += product(units[start:], units[span].T)

    def _add_by_target(self, hidden: Tensor, targets: Tensor) -> None:
        sums = hidden.new_zeros(len(self._by_target), hidden.shape[1])
        if hidden.device.type == "cpu":
            sums.index_add_(0, targets, hidden)
        else:  # A GPU's index_add_ sums in a different order each time.
            sums.index_put_((targets,), hidden, accumulate=True)
        self._by_target[:, :-1] += sums
        self._by_target[:, -1].index_add_(0, targets, self._gram.new_ones(len(targets)))

    def solve(self, ridge: float, runtime: Runtime) -> tuple[Tensor, float]:
        """U as (units + 1, outputs) float64, its last row the bias, and E at that U."""
        cross = runtime.total(self._by_target).T
        gram = self._gram.new_zeros(len(cross), len(cross))
        gram[:-1, :-1] = runtime.total(self._gram)
        gram[-1] = cross.sum(dim=1)  # Each row of T sums to one.
        gram.diagonal().add_(ridge)
        factor, failed = torch.linalg.cholesky_ex(gram)
        if failed:
            raise DsnError("the closed-form solve is singular. Raise model.ridge.")
        upper = torch.cholesky_solve(cross, factor)
        return upper, float(cross[-1].sum() - (upper * cross).sum())


class RoundedNormalEquations(NormalEquations):
    """The same for H rounded to 256 levels between its `bounds`, in exact integer products.

    A sum of narrow floating-point products would not be positive definite. This one is.
    """

    def __init__(
        self, units: int, n_outputs: int, device: torch.device, bounds: tuple[float, float]
    ):
        super().__init__(units, n_outputs, device)
        lowest, highest = bounds
        # H = zero + step x Q, with Q from -128 to 127.
        self._step = (highest - lowest) / 255
        self._zero = lowest + 128 * self._step
        self._waiting = torch.empty(_INTEGER_ROWS, units, dtype=torch.int8, device=device)
        self._count = 0

    def add(self, hidden: Tensor, targets: Tensor) -> None:
        """Overwrites `hidden`."""
        levels = hidden.float().sub_(self._zero).div_(self._step).round_()
        self._add_by_target(levels, targets)
        for part in levels.split(_INTEGER_ROWS):
            if self._count + len(part) > _INTEGER_ROWS:
                self._flush()
            self._waiting[self._count : self._count + len(part)] = part
            self._count += len(part)

    def _flush(self) -> None:
        units = self._waiting[: self._count].T.contiguous()
        for start in range(0, len(units), _INTEGER_PANEL):
            span = slice(start, start + _INTEGER_PANEL)
            self._gram[start:, span] += integer_product(units[start:], units[span].T)
        self._count = 0

    def solve(self, ridge: float, runtime: Runtime) -> tuple[Tensor, float]:
        self._flush()
        sums, counts = self._by_target[:, :-1], self._by_target[:, -1:]
        cross_terms = self._zero * self._step * sums.sum(dim=0)
        self._gram.mul_(self._step**2).add_(cross_terms).add_(cross_terms[:, None])
        self._gram.add_(self._zero**2 * counts.sum())
        sums.mul_(self._step).add_(self._zero * counts)
        return super().solve(ridge, runtime)
