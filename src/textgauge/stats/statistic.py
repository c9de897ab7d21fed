"""Functions of means, such as a correlation, with their jackknife errors.

Unlike a metric's score in `interval`, these take their degrees of freedom from how far each cluster moves the value,
and not from the clusters' sizes, since one outlying row can carry a correlation.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from textgauge.core.metric import Floats
from textgauge.stats.interval import ALPHA, Integers, leave_one_out

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Statistic:
    """A value, and how it moves when each cluster is left out. NaN stands for what the rows cannot tell."""

    value: float
    clusters: Integers
    shifts: Floats

    @property
    def error(self) -> float:
        """The standard error."""
        count = len(self.shifts)
        if count < 2:
            return math.nan
        error = math.sqrt((count - 1) * self.shifts.var())
        return 0.0 if error < _ROUNDING * abs(self.value) else error

    @property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom: few, where the error rests on a few clusters."""
        count = len(self.shifts)
        squares = (self.shifts - self.shifts.mean()) ** 2
        spread = float((squares**2).sum() / squares.sum() ** 2) - (count - 3) / (count * (count - 1))
        return min(count - 1, 2 / spread) if spread > 0 else count - 1

    @property
    def margin(self) -> float:
        """Half the width of a symmetric interval."""
        return self.error * critical(self.freedom) if self.error > 0 else self.error

    @property
    def p(self) -> float:
        """The two-sided p-value against a true value of 0."""
        if abs(self.value) < _ROUNDING:
            return 1.0
        if not self.error > 0:
            return math.nan
        return max(2 * float(stdtr(self.freedom, -abs(self.value) / self.error)), np.finfo(float).tiny)


def critical(freedom: float) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(stdtrit(freedom, 1 - ALPHA / 2))


def from_means(function: Callable[..., Floats], terms: Sequence[Floats], clusters: Integers | None = None) -> Statistic:
    """`function` of the means of `terms`, each of which has a number for each row. By default a row is a cluster."""

    def of_sums(sums: Floats, rows: Floats) -> Floats:
        values = function(*(sums / rows).T)
        return np.where(np.isfinite(values), values, np.nan)[..., None]

    with np.errstate(divide="ignore", invalid="ignore"):
        # Transposed, so that each term's numbers lie together, and are summed quickly and precisely.
        (value,), units, _, without = leave_one_out(np.array(terms, np.float64).T, of_sums, clusters)
    return Statistic(float(value), units, without[:, 0] - value)


def mean(values: Floats, clusters: Integers | None = None) -> Statistic:
    """The plain mean of the values."""
    return from_means(lambda average: average, [values], clusters)


def weighted_sum(statistics: Sequence[Statistic], weights: Sequence[float]) -> Statistic:
    """A difference or an average of statistics, whose rows may share clusters."""
    pairs = list(zip(statistics, weights, strict=True))
    names, members = np.unique(np.concatenate([statistic.clusters for statistic in statistics]), return_inverse=True)
    shifts = np.bincount(members, np.concatenate([weight * statistic.shifts for statistic, weight in pairs]))
    return Statistic(sum(weight * statistic.value for statistic, weight in pairs), names, shifts.astype(np.float64))
