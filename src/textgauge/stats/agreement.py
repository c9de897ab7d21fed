"""How scores relate to ratings: correlations, the AUC, bias, a mean from few ratings, and the best threshold.

A rank statistic is a mean over pairs or triples of rows. Each row's term here is its Hoeffding projection, which
has the same mean and, to first order, the same variance. So the values are exact, and the errors cost n log n.
"""

import numpy as np

from textgauge.core.metric import Floats
from textgauge.stats.interval import Integers
from textgauge.stats.statistic import Interval, Statistic, from_means, share_interval, weighted_sum

SEED = 0
# With more folds the repeats are too alike to show how much the choice of threshold varies.
FOLDS = 4
REPEATS = 10


def pearson(x: Floats, y: Floats, clusters: Integers | None = None) -> Statistic:
    def of_means(x: Floats, y: Floats, xy: Floats, xx: Floats, yy: Floats) -> Floats:
        return _cosine(xy - x * y, xx - x * x, yy - y * y)

    x, y = standardised(x), standardised(y)
    return from_means(of_means, [x, y, x * y, x * x, y * y], clusters)


def spearman(x: Floats, y: Floats, clusters: Integers | None = None) -> Statistic:
    def terms(a: Integers, b: Integers) -> Floats:
        u, v = _balance(a) / len(a), _balance(b) / len(b)
        return u * v - (_balance(a, v) + _balance(b, u) + 2 * float((u * v).sum())) / len(a)

    a, b = _levels(x), _levels(y)
    return from_means(_cosine, [terms(a, b), terms(a, a), terms(b, b)], clusters)


def kendall(x: Floats, y: Floats, clusters: Integers | None = None) -> Statistic:
    """Kendall's tau-b, which allows for ties."""
    a, b = _levels(x), _levels(y)
    return from_means(_cosine, [_projected(sums) for sums in (_concordance(a, b), _untied(a), _untied(b))], clusters)


def auc(scores: Floats, labels: Floats, clusters: Integers | None = None) -> Statistic:
    """The chance that a row labelled 1 scores above one labelled 0. A tie counts half."""

    def of_means(yes: Floats, no: Floats, wins_of_yes: Floats, wins_of_no: Floats) -> Floats:
        return np.asarray(np.clip(wins_of_yes / yes + wins_of_no / no - area, 0, 1))

    levels, others = _levels(scores), 1 - labels
    with np.errstate(divide="ignore", invalid="ignore"):
        # DeLong's placements: the share of the other class that each row is on the right side of.
        of_yes = labels * (1 + _balance(levels, others) / others.sum()) / 2
        of_no = others * (1 - _balance(levels, labels) / labels.sum()) / 2
        area = of_yes.sum() / labels.sum()
    return from_means(of_means, [labels, others, of_yes, of_no], clusters)


CORRELATIONS = {"pearson": pearson, "spearman": spearman, "kendall": kendall}


def trait_bias(
    scores: Floats, ratings: Floats, trait: Floats, clusters: Integers | None = None
) -> tuple[Statistic, float]:
    """How much a unit of a trait, such as length, adds to the scores of rows rated alike, and a p-value for bias.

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


def powered_mean(scores: Floats, ratings: Floats, clusters: Integers | None = None) -> Statistic:
    """The mean that all rows would have if they were rated. Ratings are NaN outside a random sample of the rows.

    This is prediction-powered inference (PPI++: Angelopoulos, Duchi and Zrnic, arXiv:2311.01453). The weight of the
    scores is not clipped to [0, 1] as in the paper, so they may have any scale and direction.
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
    return from_means(of_means, [rated.astype(np.float64), y, np.where(rated, f, 0), y * f, f], clusters)


def best_threshold(scores: Floats, good: Floats) -> float:
    """The threshold from which passing rows is right most often. It lies midway between two scores."""
    order = np.argsort(scores)
    return _best(scores[order], good[order])


def held_out_passes(scores: Floats, good: Floats, clusters: Integers | None = None) -> Floats:
    """[repeat, row] of cross-validation: 1 where the row passes a threshold that was chosen without its cluster."""
    order = np.argsort(scores)
    scores, good = scores[order], good[order]
    members = order if clusters is None else np.unique(clusters, return_inverse=True)[1][order]
    count = members.max(initial=0) + 1
    generator, passes = np.random.default_rng(SEED), np.full((REPEATS, len(scores)), np.nan)
    if count < 2:
        return passes
    for repeat in passes:
        folds = generator.permutation(count)[members] % FOLDS
        chosen = np.array([_best(scores[folds != fold], good[folds != fold]) for fold in range(min(FOLDS, count))])
        repeat[order] = scores >= chosen[folds]
    return passes


def held_out_share(hits: Floats, among: Floats, clusters: Integers | None = None) -> Interval:
    """The share of hits among some rows, both [repeat, row], such as right decisions among all.

    Folds share the rows that choose their thresholds, so the variance within a repeat is too small (Bates, Hastie
    and Tibshirani, arXiv:2104.00673). The variance between repeats is added to it.
    """
    repeats = [from_means(np.divide, terms, clusters) for terms in zip(hits, among, strict=True) if terms[1].any()]
    if not repeats:
        return Interval(np.nan)
    variance = np.mean([each.error**2 for each in repeats]) + np.var([each.value for each in repeats])
    counted = among.any(axis=0)
    units = int(counted.sum()) if clusters is None else len(np.unique(clusters[counted]))
    return share_interval(float(hits.sum() / among.sum()), float(variance), units)


def standardised(values: Floats) -> Floats:
    """Scale to mean 0 and variance 1, so that sums of squares lose no digits. Equal values all become exactly 0."""
    if not len(values) or values.min() == values.max():
        return np.zeros(len(values))
    centred = (values - values.mean()) / np.ptp(values)
    return np.asarray(centred / centred.std())


def ranks(values: Floats) -> Floats:
    """Each value's rank, scaled to run from -1 to 1. Equal values share a rank."""
    return _balance(_levels(values)) / len(values)


def _best(ascending: Floats, good: Floats) -> float:
    """`best_threshold` for scores that are in order. Of equally good thresholds it takes the middle one."""
    gains = np.concatenate([[0], (1 - 2 * good).cumsum()])
    gains[1:-1][ascending[1:] == ascending[:-1]] = -np.inf
    equals = np.flatnonzero(gains == gains.max())
    failed = equals[len(equals) // 2]
    if failed == 0:
        return float(ascending[0])
    above = np.nextafter(ascending[failed - 1], np.inf)
    return float(above if failed == len(ascending) else max(above, ascending[failed - 1 : failed + 1].mean()))


def _cosine(xy: Floats, xx: Floats, yy: Floats) -> Floats:
    return np.where((xx > 1e-12) & (yy > 1e-12), np.clip(xy / np.sqrt(xx * yy), -1, 1), np.nan)


def _levels(values: Floats | Integers) -> Integers:
    """Each value's place among the distinct values, from the lowest."""
    return np.unique(values, return_inverse=True)[1]


def _balance(levels: Integers, weights: Floats | None = None) -> Floats:
    """For each row, the weight of the rows below it minus that of the rows above it."""
    each = np.bincount(levels, weights).astype(np.float64)
    return np.asarray(2 * each.cumsum() - each - each.sum())[levels]


def _untied(levels: Integers) -> Floats:
    """For each row, how many rows have another value."""
    return (len(levels) - np.bincount(levels)[levels]).astype(np.float64)


def _projected(sums: Floats) -> Floats:
    """The terms of a mean over pairs, from each row's sum over its own pairs."""
    return 2 * sums - float(sums.sum()) / max(len(sums), 1)


def _concordance(a: Integers, b: Integers) -> Floats:
    """For each row, how many rows `a` and `b` both put on the same side of it, minus how many on opposite sides."""
    if b.max(initial=0) > a.max(initial=0):
        a, b = b, a

    def within(groups: Integers) -> Floats:
        return _balance(_levels(groups * len(a) + a)) - _balance(groups)

    # Two rows are ordered in `b` by the highest bit in which they differ. Dropping that bit first joins their groups.
    total, narrow = np.zeros(len(a)), within(b)
    while b.any():
        wide = within(b >> 1)
        total += (2 * (b & 1) - 1) * (wide - narrow)
        b, narrow = b >> 1, wide
    return total
