"""Intervals for correlations, AUCs, shares and mean ratings, each on the scale where it is nearest to normal."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from textgauge.stats.interval import ALPHA
from textgauge.stats.statistic import Statistic, critical

_NEARLY_ONE = 1 - 1e-12
_Z = float(ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Interval:
    """A value and its ends, each NaN where the rows cannot tell."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def as_dict(self) -> dict[str, float | None]:
        """With None for NaN, as JSON needs."""
        return {key: None if math.isnan(number) else float(number) for key, number in vars(self).items()}

    def within(self, low: float, high: float) -> "Interval":
        return Interval(*np.clip([self.value, self.low, self.high], low, high))


def symmetric_interval(statistic: Statistic) -> Interval:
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
    """For a few points, with the variances on Fisher's scale of Bonett and Wright (2000)."""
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
    """For a mean that rests on that many ratings, on a scale whose closest two values differ by `step`.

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
