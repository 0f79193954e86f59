"""Error rates and their 95% intervals. Counts are pooled, never averaged over utterances."""

from collections.abc import Mapping, Sequence

import numpy as np

# (errors, total) for each speaker, or other group that is resampled as one.
Groups = Mapping[str, Sequence[float]]

_RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100
FEWEST_GROUPS = 3


def error_rate(groups: Groups) -> float:
    errors, total = np.sum(list(groups.values()), axis=0)
    return float(100 * errors / total) if total else 0.0


def error_interval(groups: Groups) -> list[float]:
    """By bootstrap, and at least as wide as Wilson's, since a few groups can agree by luck."""
    from scipy import stats

    errors, totals = np.array(list(groups.values()), float).T
    total = int(totals.sum())
    # Insertions can make more errors than there are tokens.
    tokens = stats.binomtest(min(int(errors.sum()), total), max(total, 1))
    wilson = tokens.proportion_ci(method="wilson")
    low, high = _bootstrap(errors, totals) if len(groups) > 1 else [error_rate(groups)] * 2
    return [min(low, 100 * float(wilson.low)), max(high, 100 * float(wilson.high))]


def difference_interval(groups: Groups, baseline: Groups) -> list[float] | None:
    """For an error rate less the baseline's, by paired bootstrap. None with too few groups."""
    if len(groups) < FEWEST_GROUPS:
        return None
    errors, totals = np.array(list(groups.values()), float).T
    return _bootstrap(errors - [baseline[name][0] for name in groups], totals)


def _bootstrap(errors: np.ndarray, totals: np.ndarray) -> list[float]:
    from scipy import stats

    def rate(errors: np.ndarray, totals: np.ndarray, axis: int) -> np.ndarray:
        return 100 * errors.sum(axis) / np.maximum(totals.sum(axis), 1)

    result = stats.bootstrap(
        (errors, totals),
        rate,
        paired=True,
        method="percentile",
        n_resamples=_RESAMPLES,
        batch=_RESAMPLES_AT_ONCE,
        rng=0,
    )
    return [float(bound) for bound in result.confidence_interval]
