"""Functions of means, such as a correlation, with their jackknife errors (Efron and Tibshirani, 1993, chapter 11).

Leaving out a cluster is a subtraction from a sum, so the cost is one pass over the rows, and nothing is random.
`interval` does this for metrics' scores. It must not wait for SciPy, and takes its degrees of freedom from the
clusters' sizes. Here they come from the shifts, as one outlying row can carry a correlation.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from textgauge.core.metric import Floats
from textgauge.stats.interval import ALPHA, Integers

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
    rows = len(terms[0])
    names, members = (np.arange(rows),) * 2 if clusters is None else np.unique(clusters, return_inverse=True)
    # The last place is for no cluster at all, and so holds the statistic of every row.
    left = rows - np.bincount(members, minlength=len(names) + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = function(*((term.sum() - np.bincount(members, term, len(names) + 1)) / left for term in terms))
    values = np.where(np.isfinite(values), values, np.nan)
    return Statistic(float(values[-1]), names, values[:-1] - values[-1])


def mean(values: Floats, clusters: Integers | None = None) -> Statistic:
    return from_means(lambda average: average, [values], clusters)


def weighted_sum(estimates: Sequence[Statistic], weights: Sequence[float]) -> Statistic:
    """A difference or an average of estimates, whose rows may share clusters."""
    pairs = list(zip(estimates, weights, strict=True))
    names, members = np.unique(np.concatenate([estimate.clusters for estimate in estimates]), return_inverse=True)
    shifts = np.bincount(members, np.concatenate([weight * estimate.shifts for estimate, weight in pairs]))
    return Statistic(sum(weight * estimate.value for estimate, weight in pairs), names, shifts.astype(np.float64))
