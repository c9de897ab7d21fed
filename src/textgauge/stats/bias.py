"""Whether scores follow some trait of the rows, such as length, further than ratings do."""

import numpy as np

from textgauge.core.metric import Floats
from textgauge.stats.agreement import pearson, standardised
from textgauge.stats.interval import Integers
from textgauge.stats.statistic import Statistic, from_means, weighted_sum


def leaning(
    scores: Floats, ratings: Floats, trait: Floats, clusters: Integers | None = None
) -> tuple[Statistic, float]:
    """What a unit of the trait adds to the scores of rows that are rated alike, and a p-value for bias.

    That gain alone is not bias: where ratings are noisy, a trait that goes with quality gains among equal ratings.
    So the scores must also correlate with the trait more than the ratings do, and the p-value is the larger of two.
    """

    def gain(s: Floats, r: Floats, t: Floats, sr: Floats, st: Floats, rt: Floats, rr: Floats, tt: Floats) -> Floats:
        sr, st, rt, rr, tt = sr - s * r, st - s * t, rt - r * t, rr - r * r, tt - t * t
        apart = rr * tt - rt * rt
        return np.where(apart > 1e-12, scores.std() * (st * rr - sr * rt) / apart, np.nan)

    s, r = standardised(scores), standardised(ratings)
    excess = from_means(gain, [s, r, trait, s * r, s * trait, r * trait, r * r, trait * trait], clusters)
    gap = weighted_sum([pearson(scores, trait, clusters), pearson(ratings, trait, clusters)], [1, -1])
    return excess, 1.0 if excess.value * gap.value <= 0 else float(np.maximum(excess.p, gap.p))
