"""Accept and reject thresholds with a bound on the share of their decisions that are wrong.

A band is a pair of such thresholds, and it settles the rows that it accepts or rejects. A merit is a score, negated
where lower is better.

This is fixed-sequence testing. A quarter of the clusters plan a sequence of bands, of any of the scores, from the
surest to the one that settles most. The other clusters test them in turn, and the last before a failure is kept. To
keep a band that errs too often, the first such band in the sequence must pass its test, and that has a chance of ALPHA
at most, however many there are. A poor plan costs settled rows, never the bound.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import brentq, isotonic_regression
from scipy.special import ndtri

from textgauge.core.metric import Floats
from textgauge.stats.agreement import SEED
from textgauge.stats.interval import ALPHA, Integers, Mask

_PLANNING_ONE_IN = 4
_STEPS = 100
# Generous, since a forecast from the rows that chose its band is too hopeful.
_LIKELY_TO_PASS = 2 * float(ndtri(1 - ALPHA))
_FURTHEST_GUESS = 50
_NODE_SPACING = 0.025
_NODES = np.arange(_NODE_SPACING / 2, 10, _NODE_SPACING)
_EDGE = 1e-12


@dataclass(frozen=True)
class Band:
    """Rows of a merit below `low` are rejected, and those from `high` up accepted. An unscored row is neither."""

    score: str
    low: float
    high: float

    def decide(self, merits: Floats) -> tuple[Mask, Mask]:
        """Which rows are accepted, and which rejected."""
        scored = np.isfinite(merits)
        return scored & (merits >= self.high), scored & (merits < self.low)


class _Forecast(NamedTuple):
    """A band, and the shares of all rows that it is expected to settle and to get wrong."""

    band: Band
    settled: float
    wrong: float

    def clearance(self, rows: float, largest: int, limit: float) -> float:
        """By about how many standard errors it would clear the limit, in a test on that many rows."""
        variance = self.wrong * (1 - limit) ** 2 * (1 + largest) / 2 + self.settled * limit**2 * largest
        worst = (1 - limit) * largest
        return (rows * (limit * self.settled - self.wrong) - worst) / math.sqrt(rows * variance + worst**2)


def held_out(clusters: Integers) -> Mask:
    """The rows that test bands, and have no part in planning them."""
    names, members = np.unique(clusters, return_inverse=True)
    return np.asarray(np.random.default_rng(SEED).permutation(len(names))[members] >= len(names) // _PLANNING_ONE_IN)


def widest_band(merits: Mapping[str, Floats], good: Mask, clusters: Integers, max_error: float) -> Band | None:
    """The band that settles the most rows, among those shown to keep to `max_error`. Higher merits are better.

    Its accepted rows must also keep to it by themselves, as tested: rejections that are right do not excuse bad rows.
    """
    tested, largest = held_out(clusters), _largest(clusters)
    members, truth = np.unique(clusters[tested], return_inverse=True)[1], good[tested]
    forecasts = [one for name, values in merits.items() for one in _forecasts(name, values[~tested], good[~tested])]
    sequence: list[_Forecast] = []
    for one in sorted(forecasts, key=lambda one: -one.clearance(len(members), largest, max_error)):
        if not sequence or one.settled > sequence[-1].settled:
            sequence.append(one)

    def passes(band: Band) -> bool:
        accepted, rejected = band.decide(merits[band.score][tested])
        wrong = np.bincount(members, np.where(truth, rejected, accepted))
        settled = np.bincount(members, accepted | rejected)
        # The share is within the limit just when this has a mean below 0. At worst, a largest cluster is all wrong.
        return p_below_zero(wrong - max_error * settled, (1 - max_error) * largest) <= ALPHA

    def accepts_well(band: Band) -> bool:
        accepted = band.decide(merits[band.score][tested])[0]
        return bool((accepted & ~truth).sum() <= max_error * accepted.sum())

    # The bound holds for all that passed at once, so it holds for whichever of them is chosen.
    passed = list(filter(accepts_well, takewhile(passes, (one.band for one in sequence))))
    return passed[-1] if passed else None


def fewest_clusters(max_error: float) -> int:
    """The fewest labelled clusters of equal size that can prove `max_error`: when every decision is right."""
    tested = math.ceil(math.log(ALPHA) / math.log1p(-max_error))
    return tested + (tested - 1) // (_PLANNING_ONE_IN - 1)


def clusters_needed(merits: Mapping[str, Floats], good: Mask, clusters: Integers, max_error: float) -> int | None:
    """An estimate of how many clusters like these would give a band. None if 50 times as many would not."""
    forecasts = [one for name, values in merits.items() for one in _forecasts(name, values, good)]
    count, largest = len(np.unique(clusters)), _largest(clusters)
    wanted = max(1.5 * count, fewest_clusters(max_error))
    while wanted < _FURTHEST_GUESS * count:
        rows = wanted * (1 - 1 / _PLANNING_ONE_IN) * len(clusters) / count
        if any(one.clearance(rows, largest, max_error) >= _LIKELY_TO_PASS for one in forecasts):
            return int(float(f"{wanted:.2g}"))
        wanted *= 1.1
    return None


def p_below_zero(values: Floats, ceiling: float) -> float:
    """Gaffke's p-value against a true mean of 0 or more, for independent values that cannot exceed `ceiling` > 0.

    Each value gets a random exponential weight, and so does one more value at the ceiling, which stands for what the
    sample missed. The p-value is the chance that the weighted sum is positive. For values of two kinds this is the
    exact binomial test. Vlassis and Thomas (arXiv:2607.08415) prove that it holds at every sample size.
    """
    if not (values < 0).any():
        return 1.0
    terms, counts = np.unique(np.append(values / ceiling, 1), return_counts=True)
    # The chance is an integral of the sum's moment generating function over z, along a vertical line. Through the
    # saddle point the integrand is one smooth peak.
    saddle = brentq(lambda z: counts @ (terms / (1 - terms * z)) - 1 / z, _EDGE, 1 - _EDGE)
    width = (counts @ (terms / (1 - terms * saddle)) ** 2 + saddle**-2) ** -0.5
    z = saddle + 1j * width * np.sinh(_NODES)
    heights = (np.exp(-(np.log(1 - z[:, None] * terms) * counts).sum(axis=1)) / z).real
    return float(np.clip(heights @ np.cosh(_NODES) * width * _NODE_SPACING / np.pi, 0, 1))


def _forecasts(name: str, merits: Floats, good: Mask) -> Iterator[_Forecast]:
    """One score's nested bands. Each also settles the next values from the bottom or the top, whichever are surer."""
    if not (scored := np.isfinite(merits)).any():
        return
    distinct, places, counts = np.unique(merits[scored], return_inverse=True, return_counts=True)
    chances = _chances(places, counts, good[scored])
    doubts = np.minimum(chances, 1 - chances)
    order = np.argsort(doubts, kind="stable")
    rejected, accepted = np.cumsum(chances[order] < 0.5), np.cumsum(chances[order] >= 0.5)
    settled, wrong = (np.cumsum(rows[order]) / len(merits) for rows in (counts, counts * doubts))
    margin = 0.01 * (abs(distinct).max() or 1)
    edges = [float(distinct[0] - margin), *distinct.tolist(), float(distinct[-1] + margin)]
    for step in np.flatnonzero(np.diff(np.ceil(settled * _STEPS), append=np.inf)).tolist():
        low = _between(edges[rejected[step]], edges[rejected[step] + 1]) if rejected[step] else -math.inf
        high = _between(edges[-accepted[step] - 2], edges[-accepted[step] - 1]) if accepted[step] else math.inf
        yield _Forecast(Band(name, low, high), float(settled[step]), float(wrong[step]))


def _chances(places: Integers, counts: Integers, good: Mask) -> Floats:
    """The chance that a row is good, rising with each distinct merit. It goes by ranks, so any scale will do."""
    steps = isotonic_regression(np.bincount(places, good) / counts, weights=counts).x
    window, middles = 2 * round(1.5 * math.sqrt(len(places))) + 1, counts.cumsum() - counts / 2
    smooth = uniform_filter1d(np.repeat(steps, counts), window, mode="nearest")[middles.astype(np.intp)]
    # One imagined row, as good as its rank, makes the ends the surest of a stretch with no errors.
    return np.asarray((window * smooth + middles / len(places)) / (window + 1))


def _between(below: float, above: float) -> float:
    """A threshold with few digits between two scores, well clear of both, since scores can differ in the last bit."""
    middle = below / 2 + above / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((short for short in rounded if abs(short - middle) <= above / 4 - below / 4), middle)


def _largest(clusters: Integers) -> int:
    return int(np.unique(clusters, return_counts=True)[1].max())
