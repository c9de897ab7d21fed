"""Whether a stream's mean has moved from a baseline's, tested after every window for as long as the stream runs.

Each such look is a permutation test of recent rows against the baseline's, so it allows for the sampling error of both,
whatever the shape of the scores. The looks' levels add up to `ALPHA`, which bounds the chance of ever being wrong.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from textgauge.core.metric import Floats
from textgauge.stats.interval import Integers

SPANS = {1: 0.3, 2: 0.4, 4: 0.15, 8: 0.075, 16: 0.075}
"""How many of the newest windows are tested together, and the share of a look's level that each test has."""
_LOOKS_TO_SPEND_HALF = 200
_Z_95 = 1.96
_CLUSTERS_TO_ESTIMATE_FROM = 10


class Sample(NamedTuple):
    """The mean, variance and histogram of some rows: all that a test needs, in a size that does not grow."""

    rows: int
    mean: float
    variance: float
    cells: Mapping[int, float]
    """How many rows are in each cell of the `Bins`, scaled down where rows are not independent."""

    @property
    def effective_rows(self) -> float:
        """How many independent rows would tell as much."""
        return sum(self.cells.values())


class Bins(NamedTuple):
    """A histogram's cells: an eighth of a standard deviation wide, and wider far out, so outliers weigh less."""

    centre: float
    spread: float

    @classmethod
    def of(cls, baseline: Floats) -> "Bins":
        centre, spread = float(baseline.mean()), float(baseline.std())
        # Where every row has one value, the spread is as if one pass in a hundred were a failure.
        return cls(centre, spread if spread > 1e-9 * abs(centre) else max(abs(centre), 1) / 10)

    def sample(self, values: Floats, clusters: Integers | None = None) -> Sample:
        cells = np.rint(24 * np.arcsinh((values - self.centre) / (3 * self.spread))).astype(np.int64)
        found, counts = np.unique(cells, return_counts=True)
        mean = float(values.sum()) / len(values)
        variance = float(np.square(values - mean).sum()) / len(values)
        effect = 1 if clusters is None else _design_effect(values - mean, clusters)
        weights = counts / effect if effect > 1 else counts
        return Sample(len(values), mean, variance, dict(zip(found.tolist(), weights.tolist(), strict=True)))


class Change(NamedTuple):
    """How far the mean of the newest windows lies from the baseline's."""

    windows: int
    rows: int
    delta: float
    margin: float
    """Half the width of a 95% interval."""
    p: float


def joined(samples: Sequence[Sample]) -> Sample:
    """Make one sample of all their rows."""
    cells: dict[int, float] = {}
    for sample in samples:
        for cell, count in sample.cells.items():
            cells[cell] = cells.get(cell, 0) + count
    return Sample(*_moments(samples), cells)


def share_of_look(look: int) -> float:
    """The share of the error rate that a look may spend, counting looks from 1. All the shares add up to 1."""
    return _LOOKS_TO_SPEND_HALF / ((look + _LOOKS_TO_SPEND_HALF) * (look + _LOOKS_TO_SPEND_HALF - 1))


def find_change(baseline: Sample, recent: Sequence[Sample], sign: int, limit: float, level: float) -> Change | None:
    """Find a move in the direction of `sign` that is real at `level`, and whose interval lies beyond `limit`.

    `recent` has a sample for each window, newest first. The shortest span that shows a move is given.
    """
    for span, share in SPANS.items():
        rows, mean, variance = _moments(recent[:span])
        # A few rows that happen to agree must not pass for a precise estimate.
        ours = max(variance, baseline.variance) / sum(sample.effective_rows for sample in recent[:span])
        margin = _Z_95 * math.sqrt(ours + baseline.variance / baseline.effective_rows)
        if sign * (mean - baseline.mean) - margin > limit:
            p = permutation_p(baseline.cells, joined(recent[:span]).cells, sign)
            if p <= share * level:
                return Change(min(span, len(recent)), rows, mean - baseline.mean, margin, p)
        if span >= len(recent):
            break
    return None


def permutation_p(baseline: Mapping[int, float], new: Mapping[int, float], sign: int) -> float:
    """The chance that as many rows as `new` has, drawn from both, add up to as much, in the direction of `sign`.

    Resampling cannot reach chances of one in a million, and the normal curve is wrong there for skewed scores. This
    is Skovgaard's double saddlepoint approximation (1987), with its correction for continuity.
    """
    cells = sorted({*baseline, *new})
    drawn = np.array([new.get(cell, 0) for cell in cells], np.float64)
    counts = drawn + [baseline.get(cell, 0) for cell in cells]
    if len(cells) < 2:
        return 1.0
    values = sign * np.array(cells, np.float64) / np.diff(cells).min()
    terms = np.array([np.ones(len(cells)), values - np.average(values, weights=counts)])
    target = terms @ drawn - [0, 0.5]
    if target[1] <= 1e-6:
        return 1.0
    share = drawn.sum() / counts.sum()

    def cost(tilt: Floats) -> float:
        return float(counts @ np.logaddexp(0, tilt @ terms) - tilt @ target)

    tilt = start = np.array([math.log(share / (1 - share)), 0.0])
    for _ in range(100):
        chances = expit(tilt @ terms)
        slope, curvature = terms @ (counts * chances) - target, (terms * counts * chances * (1 - chances)) @ terms.T
        step = np.linalg.lstsq(curvature, slope, rcond=None)[0]
        if slope @ step < 1e-9:
            break
        # A long step could land where every chance is 0 or 1, and there is no curvature to steer by.
        step *= min(1, 2 / np.average(np.abs(step @ terms), weights=counts))
        while cost(tilt - step) > cost(tilt) and np.abs(step).max() > 1e-12:
            step /= 2
        tilt = tilt - step
    root = math.sqrt(2 * max(cost(start) - cost(tilt), 0))
    ratio = max(np.linalg.det(curvature), 0) / (counts.sum() * share * (1 - share))
    score = 2 * math.sinh(min(tilt[1], 100) / 2) * math.sqrt(ratio)
    if root < 0.1 or score <= 0:
        return 1.0
    return max(float(ndtr(-root - math.log(score / root) / root)), float(np.finfo(float).tiny))


def _design_effect(deviations: Floats, clusters: Integers) -> float:
    """How many times the variance of the rows' mean is what it would be if they were independent.

    Where the rows are too few or too alike to tell, each cluster's rows count as copies of one.
    """
    _, members, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    most, squares = float(sizes @ sizes / sizes.sum()), float(deviations @ deviations)
    if len(sizes) < _CLUSTERS_TO_ESTIMATE_FROM or not squares:
        return most
    sums = np.bincount(members, deviations)
    return min(most, float(sums @ sums) / squares * len(sizes) / (len(sizes) - 1))


def _moments(samples: Sequence[Sample]) -> tuple[int, float, float]:
    rows = sum(sample.rows for sample in samples)
    mean = sum(sample.rows * sample.mean for sample in samples) / rows
    return rows, mean, sum(sample.rows * (sample.variance + (sample.mean - mean) ** 2) for sample in samples) / rows
