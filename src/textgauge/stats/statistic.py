"""Functions of means, such as a correlation, with their jackknife errors and their intervals.

Unlike a metric's score in `interval`, these take their degrees of freedom from how far each cluster moves the value,
and not from the clusters' sizes, since one outlying row can carry a correlation. Each kind of interval is made on
the scale where its statistic is nearest to normal.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

from textgauge.core.metric import Floats
from textgauge.stats.interval import ALPHA, Integers, leave_one_out

_ROUNDING = 1e-12
_NEARLY_ONE = 1 - 1e-12
_Z = float(ndtri(1 - ALPHA / 2))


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


@dataclass(frozen=True)
class Interval:
    """A value and its ends, each NaN where the rows cannot tell."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def as_dict(self) -> dict[str, float | None]:
        """The value and the ends by name, with None for NaN, as JSON needs."""
        return {key: None if math.isnan(number) else float(number) for key, number in vars(self).items()}

    def within(self, low: float, high: float) -> "Interval":
        """Clip the value and the ends to a range."""
        return Interval(*np.clip([self.value, self.low, self.high], low, high))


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


def symmetric_interval(statistic: Statistic) -> Interval:
    """An interval that reaches equally far to each side, as suits a difference."""
    margin = statistic.margin
    return Interval(statistic.value, statistic.value - margin, statistic.value + margin)


def correlation_interval(statistic: Statistic) -> Interval:
    """An interval on Fisher's scale. One end is widened by the jackknife's bias, which heavy tails make large."""
    value = statistic.value
    if not statistic.error > 0 or abs(value) > _NEARLY_ONE:
        return symmetric_interval(statistic).within(-1, 1)
    z = math.atanh(value)
    shifts = np.arctanh(np.clip(value + statistic.shifts, -_NEARLY_ONE, _NEARLY_ONE)) - z
    margin, bias = Statistic(z, statistic.clusters, shifts).margin, (len(shifts) - 1) * shifts.mean()
    return Interval(value, math.tanh(z - margin - max(bias, 0)), math.tanh(z + margin - min(bias, 0)))


def small_sample_interval(correlation: str, value: float, count: int) -> Interval:
    """An interval for a correlation of a few points, by the variances of Bonett and Wright (2000)."""
    if count <= 4 or not abs(value) < _NEARLY_ONE:
        return Interval(value)
    variances = {
        "pearson": 1 / (count - 3),
        "spearman": (1 + value**2 / 2) / (count - 3),
        "kendall": 0.437 / (count - 4),
    }
    margin = _Z * math.sqrt(variances[correlation])
    return Interval(value, math.tanh(math.atanh(value) - margin), math.tanh(math.atanh(value) + margin))


def auc_interval(statistic: Statistic, rarer: int) -> Interval:
    """An interval on the logit scale. `rarer` counts the rows of the rarer class."""
    value = statistic.value
    if abs(2 * value - 1) > _NEARLY_ONE:
        # Classes that are wholly apart show no variance. That many disjoint pairs did all fall one way.
        least = (ALPHA / 2) ** (1 / rarer)
        return Interval(1.0, least, 1.0) if value > 0.5 else Interval(0.0, 0.0, 1 - least)
    margin = statistic.margin / (value * (1 - value))
    return Interval(value, expit(logit(value) - margin), expit(logit(value) + margin))


def share_interval(share: float, variance: float, units: int) -> Interval:
    """Wilson's interval, for as many independent rows as would give this variance. `units` counts the clusters."""
    if units < 2:
        return Interval(share)
    reach = critical(units - 1)
    size = share * (1 - share) / variance if variance > 0 and 0 < share < 1 else units
    pull = reach**2 / size
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Interval(
        share, max(0, share + pull / 2 - margin) / (1 + pull), min(1, (share + pull / 2 + margin) / (1 + pull))
    )


def mean_interval(statistic: Statistic, rows: int, step: float) -> Interval:
    """An interval for a mean of that many ratings, on a scale whose closest two values differ by `step`.

    Like Wilson's, it lets the variance grow towards the long tail, and is never narrower than a rare rating that
    the sample happened to miss would make it.
    """
    if math.isnan(statistic.error):
        return Interval(statistic.value)
    value, margin, lean = statistic.value, statistic.margin, 0.0
    if margin:
        pulls = statistic.shifts.mean() - statistic.shifts
        lean = _Z**2 / 2 * float((pulls**3).sum() / (pulls**2).sum())
    # Skew only lengthens its own side: a few clusters can look skewed the wrong way by chance.
    below, above = (math.hypot(margin, side) + side for side in (max(-lean, 0), max(lean, 0)))
    least = step * _Z**2 / (rows + _Z**2)
    return Interval(value, value - max(below, least), value + max(above, least))
