"""Percentile bootstrap intervals (Efron and Tibshirani, 1993, chapter 13) for any function of summed statistics."""

from collections.abc import Callable

import numpy as np

from textgauge.core.metric import Floats

SEED = 0
RESAMPLES = 2000
CONFIDENCE = 0.95
_MOST_UNITS = 4000
_RESAMPLES_AT_ONCE = 50


def interval(statistics: Floats, aggregate: Callable[[Floats, Floats], Floats]) -> tuple[Floats, Floats]:
    """The low and high ends for each score, from two or more rows of statistics."""
    generator = np.random.default_rng(SEED)
    units = np.column_stack([statistics, np.ones(len(statistics))])
    if len(units) > _MOST_UNITS:
        # Sums over random groups vary as sums over rows do, and keep the cost flat for any number of rows.
        groups = generator.permutation(len(units)) % _MOST_UNITS
        units = np.column_stack([np.bincount(groups, weights=column) for column in units.T])
    sums = np.concatenate([_resample(units, generator) for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)])
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(aggregate(sums[:, :-1], sums[:, -1:]), [tail, 1 - tail], axis=0)
    return low, high


def _resample(units: Floats, generator: np.random.Generator) -> Floats:
    count = len(units)
    draws = generator.integers(count, size=(_RESAMPLES_AT_ONCE, count)) + count * np.arange(_RESAMPLES_AT_ONCE)[:, None]
    times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float64)
    # einsum adds in a fixed order. BLAS does not, and starts threads that `--threads` has not allowed.
    return np.asarray(np.einsum("ru,su->rs", times, np.ascontiguousarray(units.T)))
