"""Intervals and p-values for any function of summed statistics, and for the difference of two.

The standard error and the skewness come from the jackknife (Efron and Tibshirani, 1993, chapter 11), leaving out one
unit at a time: a row, or a cluster of rows. That is a subtraction from a sum, so nothing is resampled or random.

Each end is then that of a score interval. The variance is taken to grow along the skew, as it does in an exponential
family, and the end is where the estimate lies t of *that* point's standard errors away. For a pass rate this is
Wilson's interval. benchmarks/coverage.py measures how often it holds the truth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textgauge.core.metric import Floats

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Aggregate = Callable[[Floats, Floats], Floats]

ALPHA = 0.05
# The fewest rows and clusters at which the intervals are measured to hold the truth as often as they claim.
FAIR_ROWS = 200
FAIR_CLUSTERS = 30
_LEAST_P = 1e-12
_ROUNDING = 1e-13
_UNITS_AT_ONCE = 50_000


class LeftOut(NamedTuple):
    """Values over some rows, and what they would be without each unit."""

    values: Floats
    units: Integers
    sizes: Floats
    """The rows in each unit."""
    without: Floats
    """The values with each unit left out, as [unit, value]."""


class Jackknife(NamedTuple):
    """A metric's scores over some rows, and each unit's share of their error."""

    values: Floats
    units: Integers
    shares: Floats
    """[unit, score]. A score's squares add up to its variance."""
    freedom: float
    """The degrees of freedom of that variance."""


@dataclass(frozen=True)
class Estimate:
    """A value, with a standard error for each side of it. They are NaN where the rows cannot tell."""

    value: float
    below: float
    above: float
    units: int
    freedom: float

    def interval(self, tests: int = 1) -> tuple[float, float] | None:
        """The ends, such that `tests` intervals all hold with 95% confidence. They exclude 0 just when `p` < 0.05."""
        if math.isnan(self.below) or (self.below == self.above == 0 and self._by_chance * tests >= ALPHA):
            return None
        t = _critical(ALPHA / tests, self.freedom)
        return self.value - t * self.below, self.value + t * self.above

    def interval_within(self, least: float, most: float) -> tuple[float, float] | None:
        """The interval of a score that runs from `least` to `most`. With no spread, it reaches by `unseen_reach`."""
        if self.below == 0:
            down, up = unseen_reach(self.value, self.units, least, most, ALPHA)
            low, high = self.value - down, self.value + up
        elif ends := self.interval():
            low, high = ends
        else:
            return None
        return min(max(low, least), self.value), max(min(high, most), self.value)

    def p(self, tests: int = 1) -> float | None:
        """The two-sided p-value against a true value of 0, corrected for `tests` of them."""
        if self.value == 0:
            return 1.0
        error = self.below if self.value > 0 else self.above
        if math.isnan(error):
            return None
        chance = _tails(self.value / error, self.freedom) if error else self._by_chance
        return min(1.0, max(chance, _LEAST_P) * tests)

    @property
    def _by_chance(self) -> float:
        """The sign test's p-value, which is used where every unit has the same value and so there is no variance."""
        return 2.0 ** (1 - self.units)


def finite(value: float) -> float | None:
    """The value, or None in place of NaN or an infinity, as JSON needs."""
    return float(value) if math.isfinite(value) else None


def leave_one_out(statistics: Floats, aggregate: Aggregate, units: Integers | None = None) -> LeftOut:
    """Aggregate the statistics [row, statistic] of all rows, and again without each unit in turn.

    Rows with the same number in `units` are one unit. By default each row is one.
    """
    rows = len(statistics)
    total, sizes = statistics.sum(axis=0), np.ones(rows)
    if units is None:
        units = np.arange(rows, dtype=np.int64)
    else:
        distinct, members = np.unique(units, return_inverse=True)
        if len(distinct) < rows:
            units, sizes = distinct, np.bincount(members).astype(np.float64)
            statistics = np.column_stack([np.bincount(members, column) for column in statistics.T])
    values = aggregate(total, np.array([float(rows)]))
    if len(units) < 2:
        return LeftOut(values, units, sizes, np.full((len(units), len(values)), np.nan))
    blocks = [slice(start, start + _UNITS_AT_ONCE) for start in range(0, len(units), _UNITS_AT_ONCE)]
    with np.errstate(divide="ignore", invalid="ignore"):
        without = np.concatenate([aggregate(total - statistics[b], rows - sizes[b, None]) for b in blocks])
    return LeftOut(values, units, sizes, without)


def jackknife(statistics: Floats, aggregate: Aggregate, units: Integers | None = None) -> Jackknife:
    """A metric's scores and their errors. It takes what `leave_one_out` does, with at least one row."""
    values, units, sizes, without = leave_one_out(statistics, aggregate, units)
    with np.errstate(invalid="ignore"):
        shares = (without.mean(axis=0) - without) * math.sqrt(1 - 1 / len(units))
    # Where a few large clusters hold most rows, the error rests on those few. Equal clusters all count.
    effective = len(statistics) * (sizes**2).sum() / (sizes**3).sum()
    return Jackknife(values, units, shares, max(float(effective) - 1, 1))


def levels(sample: Jackknife) -> list[Estimate]:
    """An estimate of each of the metric's scores."""
    return [
        _estimate(value, shares, abs(value), sample.freedom)
        for value, shares in zip(sample.values.tolist(), sample.shares.T, strict=True)
    ]


def changes(base: Jackknife, new: Jackknife) -> list[Estimate]:
    """Each score of `new` minus that of `base`. The two are paired wherever they have the same unit."""
    units, members = np.unique(np.concatenate([base.units, new.units]), return_inverse=True)
    estimates = []
    for i, (before, after) in enumerate(zip(base.values.tolist(), new.values.tolist(), strict=True)):
        shares = np.bincount(members, np.concatenate([-base.shares[:, i], new.shares[:, i]])).astype(np.float64)
        freedom = min(base.freedom, new.freedom)
        first, second = (float((side.shares[:, i] ** 2).sum()) for side in (base, new))
        if len(units) == len(members) and first + second > 0:
            # Welch's, as the sides share nothing.
            weight = first / (first + second)
            freedom = 1 / (weight**2 / base.freedom + (1 - weight) ** 2 / new.freedom)
        estimates.append(_estimate(after - before, shares, max(abs(before), abs(after)), freedom))
    return estimates


def unseen_reach(value: float, units: int, least: float, most: float, alpha: float) -> tuple[float, float]:
    """How far below and above `value` the truth may lie, when every one of `units` had exactly that value.

    The sample may have missed rare units with another value: the "rule of three", and for a pass rate the exact
    binomial bound. Those may lie anywhere from `least` to `most`, or in an open range within 1, or `value`, of it.
    """
    share = 1 - alpha ** (1 / units)
    down, up = (room if math.isfinite(room) else max(abs(value), 1) for room in (value - least, most - value))
    return share * max(down, 0), share * max(up, 0)


def widened(change: Estimate, base: Estimate, new: Estimate, least: float, most: float) -> Estimate:
    """An unpaired change, with the `unseen_reach` of each side that has no spread, added as in Newcombe (1998)."""
    below, above, t = change.below, change.above, _critical(ALPHA, change.freedom)
    for side, subtracted in ((base, True), (new, False)):
        if side.below == 0:
            down, up = unseen_reach(side.value, side.units, least, most, ALPHA / 2)
            if subtracted:
                down, up = up, down
            below, above = math.hypot(below, down / t), math.hypot(above, up / t)
    return replace(change, below=below, above=above)


def _estimate(value: float, shares: Floats, scale: float, freedom: float) -> Estimate:
    """The estimate from each unit's share of the error. What is tiny beside `scale` is taken for rounding."""
    value = 0.0 if abs(value) < _ROUNDING * scale else value
    if not np.isfinite(shares).all():
        return Estimate(value, math.nan, math.nan, len(shares), freedom)
    if np.ptp(shares) <= _ROUNDING * scale:
        return Estimate(value, 0.0, 0.0, len(shares), freedom)
    error = math.sqrt((shares * shares).sum())
    cubes = (shares / error) ** 2 * (shares / error)
    skew, noise = float(cubes.sum()), float((cubes * cubes).sum())
    # Any skew lengthens its own side. It shortens the other only as far as it stands two standard errors clear of 0,
    # since a few rows that fall one way by chance look skewed too.
    clear = max(0.0, 1 - 4 * noise / skew**2) if skew else 0.0
    t = _critical(ALPHA, freedom)
    long, short = (error * (half + math.hypot(1, half)) for half in (t * abs(skew) / 2, -t * abs(skew) * clear / 2))
    below, above = (short, long) if skew > 0 else (long, short)
    return Estimate(value, below, above, len(shares), freedom)


# Student's t through Wallace's (1959) transformation to a normal variable. SciPy's would take longer to import than
# most runs take to summarise.


def _critical(alpha: float, freedom: float) -> float:
    z = NormalDist().inv_cdf(1 - alpha / 2) * (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(z * z / freedom))


def _tails(t: float, freedom: float) -> float:
    z = math.sqrt(freedom * math.log1p(t * t / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
    return math.erfc(z / math.sqrt(2))
