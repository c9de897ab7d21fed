"""Prediction-powered inference for a mean (PPI++: Angelopoulos, Duchi and Zrnic, arXiv:2311.01453)."""

import numpy as np

from textgauge.core.metric import Floats
from textgauge.stats.agreement import standardised
from textgauge.stats.interval import Integers
from textgauge.stats.statistic import Statistic, from_means


def powered_mean(scores: Floats, ratings: Floats, clusters: Integers | None = None) -> Statistic:
    """The mean that all rows would have if they were rated. Ratings are NaN outside a random sample of the rows.

    The weight of the scores is not clipped to [0, 1] as in the paper, so they may have any scale and direction.
    """
    rated, scored = ~np.isnan(ratings), ~np.isnan(scores)
    # Any function of the row leaves the estimate unbiased, so an unscored row can predict the average.
    f = np.zeros(len(scores))
    f[scored] = standardised(scores[scored])
    y = np.where(rated, ratings, 0)

    def of_means(share: Floats, y: Floats, f_rated: Floats, yf: Floats, f_all: Floats) -> Floats:
        y, f_rated, yf = y / share, f_rated / share, yf / share
        return y + (yf - y * f_rated) / variance * (f_all - f_rated)

    variance = f.var(ddof=1) if f.any() else 1.0
    return from_means(of_means, [rated * 1.0, y, rated * f, y * f, f], clusters)
