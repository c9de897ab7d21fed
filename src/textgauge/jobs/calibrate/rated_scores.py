"""One score beside the ratings, on the rows that have both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textgauge.analysis.calibration import Ratings
from textgauge.core.metric import Floats
from textgauge.stats.agreement import CORRELATIONS, auc, powered_mean
from textgauge.stats.agreement_intervals import Interval, auc_interval, correlation_interval, mean_interval
from textgauge.stats.interval import Integers
from textgauge.stats.statistic import Statistic, mean


@dataclass(frozen=True)
class RatedScores:
    """A score of every row, with the ratings. Its figures are for those of `among` that have both."""

    ratings: Ratings
    values: Floats
    """The score of every row of the input."""
    higher_is_better: bool
    among: Integers
    """The rows to consider, rated or not."""

    @cached_property
    def rows(self) -> Integers:
        return self.among[np.isfinite(self.values[self.among]) & ~np.isnan(self.ratings.values[self.among])]

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def merit(self) -> Floats:
        """The scores, negated if need be so that higher is better."""
        return self.sign * self.values[self.rows]

    @property
    def quality(self) -> Floats:
        return self.ratings.quality[self.rows]

    @property
    def clusters(self) -> Integers:
        return self.ratings.clusters[self.rows]

    @property
    def agreement_sign(self) -> int:
        """-1 where agreement shows as a negative correlation, as it does between an error rate and stars."""
        return 1 if self.ratings.labels or self.higher_is_better == self.ratings.higher_is_better else -1

    @cached_property
    def estimates(self) -> dict[str, Statistic]:
        """The AUC of the merits, or each correlation of the scores and the ratings as they stand."""
        if self.ratings.labels:
            return {"auc": auc(self.merit, self.quality, self.clusters)}
        pair = self.values[self.rows], self.ratings.values[self.rows]
        return {key: measure(*pair, self.clusters) for key, measure in CORRELATIONS.items()}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        if self.ratings.labels:
            good = int(self.quality.sum())
            return {"auc": auc_interval(self.estimates["auc"], min(good, len(self.rows) - good))}
        return {key: correlation_interval(estimate) for key, estimate in self.estimates.items()}

    def only(self, among: Integers) -> "RatedScores":
        return replace(self, among=among)

    def predicted_mean(self) -> Interval:
        """What people's mean would be if they rated every row."""
        ratings, among = self.ratings, self.among
        scores = np.where(np.isfinite(self.values[among]), self.values[among], np.nan)
        return _on_scale(ratings, powered_mean(scores, ratings.values[among], ratings.clusters[among]), among)


def human_mean(ratings: Ratings, rows: Integers) -> Interval:
    """The mean rating of those of the rows that have one."""
    rows = rows[~np.isnan(ratings.values[rows])]
    return _on_scale(ratings, mean(ratings.values[rows], ratings.clusters[rows]), rows)


def _on_scale(ratings: Ratings, estimate: Statistic, rows: Integers) -> Interval:
    interval = mean_interval(estimate, int(np.count_nonzero(~np.isnan(ratings.values[rows]))), ratings.step)
    return interval.within(0, 1) if ratings.labels else interval
