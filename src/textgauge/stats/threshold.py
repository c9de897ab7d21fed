"""The threshold that best separates good rows from bad, and its quality by cross-validation."""

import numpy as np

from textgauge.core.metric import Floats
from textgauge.stats.agreement_intervals import Interval, share_interval
from textgauge.stats.interval import Integers
from textgauge.stats.statistic import from_means

SEED = 0
# With more folds the repeats are too alike to show how much the choice of threshold varies.
FOLDS = 4
REPEATS = 10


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


def _best(ascending: Floats, good: Floats) -> float:
    gains = np.concatenate([[0], (1 - 2 * good).cumsum()])
    gains[1:-1][ascending[1:] == ascending[:-1]] = -np.inf
    equals = np.flatnonzero(gains == gains.max())
    failed = equals[len(equals) // 2]
    if failed == 0:
        return float(ascending[0])
    above = np.nextafter(ascending[failed - 1], np.inf)
    return float(above if failed == len(ascending) else max(above, ascending[failed - 1 : failed + 1].mean()))
