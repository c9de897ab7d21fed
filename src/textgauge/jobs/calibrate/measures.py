"""Measure scores against the ratings: their agreement, overall and by slice, best thresholds, reliability and bias."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from textgauge.analysis.calibration import Ratings
from textgauge.core.metric import Floats
from textgauge.core.result import Result
from textgauge.stats.agreement import (
    CORRELATIONS,
    auc,
    best_threshold,
    held_out_passes,
    held_out_share,
    powered_mean,
    ranks,
    trait_bias,
)
from textgauge.stats.interval import ALPHA, FAIR_CLUSTERS, Integers, finite
from textgauge.stats.statistic import (
    Interval,
    Statistic,
    auc_interval,
    correlation_interval,
    mean,
    mean_interval,
    small_sample_interval,
    symmetric_interval,
    weighted_sum,
)

Figures = dict[str, Any]
"""A part of the summary, as it is being built. `analysis.calibration` declares the finished parts."""
_BINS = 10
_ROWS_IN_A_BIN = 10
# In standard deviations of the score. With many rows, gains far too small to matter would be significant.
_LEAST_BIAS = 0.2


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
        """The positions of the rows that have both a score and a rating."""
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
        """The interval of each of the `estimates`."""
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


def measure_score(rated: RatedScores, scored: Result, name: str) -> Figures:
    """A score's figures over all the rows, which are its `ScoreAgreement` but for the verdict and the advice."""
    metric, place, _ = scored.definitions()[name]

    def corpus_score(rows: Integers) -> float:
        sums = scored.statistics[metric][rows].sum(axis=0)
        return float(metric.aggregate(sums, np.array([float(len(rows))]))[place])

    figures = _agreement(rated)
    if rated.ratings.labels:
        figures |= _threshold_quality(rated)
    figures |= {
        "higher_is_better": rated.higher_is_better,
        "signature": scored.signatures[metric],
        "reliability": _reliability(rated),
        "bias": _bias(rated),
    }
    if rated.ratings.systems:
        figures["system_level"] = _system_level(rated, corpus_score)
    return figures


def compare_scores(by_score: Mapping[str, RatedScores], ratings: Ratings) -> Iterator[Figures]:
    """For each two scores, the first one's lead in agreement, on the rows that both have."""
    for (first, a), (second, b) in combinations(by_score.items(), 2):
        if not np.array_equal(a.rows, b.rows):
            common = np.intersect1d(a.rows, b.rows)
            a, b = a.only(common), b.only(common)
        leads = {
            key: weighted_sum([a.estimates[key], b.estimates[key]], [a.agreement_sign, -b.agreement_sign])
            for key in a.estimates
        }
        p = _corrected(leads[ratings.deciding_measure].p, math.comb(len(by_score), 2))
        yield {
            "first": first,
            "second": second,
            "rows": len(a.rows),
            **{key: symmetric_interval(lead).as_dict() for key, lead in leads.items()},
            "p": finite(p),
            "better": (first if leads[ratings.deciding_measure].value > 0 else second) if p < ALPHA else None,
        }


def measure_slices(by_score: Mapping[str, RatedScores], ratings: Ratings, column: str) -> tuple[Figures, Figures]:
    """The agreement in each slice of a column, and its mean over the slices in which agreement is defined."""
    slices = ratings.slices[column]
    each: Figures = {
        label: {"rows": len(rows), "human": human_mean(ratings, rows).as_dict(), "scores": {}}
        for label, rows in slices.items()
    }
    means: Figures = {name: {} for name in by_score}
    for name, rated in by_score.items():
        parts = {label: rated.only(rows) for label, rows in slices.items()}
        for label, part in parts.items():
            each[label]["scores"][name] = _agreement(part)
        usable = [part for part in parts.values() if not np.isnan(part.estimates[ratings.deciding_measure].value)]
        for key in rated.estimates:
            average = _average([part.estimates[key] for part in usable], ratings)
            means[name][key] = symmetric_interval(average).within(0 if ratings.labels else -1, 1).as_dict()
        means[name] |= {"slices": len(usable), "skipped": len(parts) - len(usable)}
    return each, means


def _agreement(rated: RatedScores) -> Figures:
    """The AUC or the correlations, and the rows that they rest on."""
    found: Figures = {key: interval.as_dict() for key, interval in rated.intervals.items()}
    with_rating = int(np.count_nonzero(~np.isnan(rated.ratings.values[rated.among])))
    if with_rating < len(rated.among):
        found["human_mean"] = rated.predicted_mean().as_dict()
    return found | {"rows": len(rated.rows), "unscored": with_rating - len(rated.rows)}


def _threshold_quality(rated: RatedScores) -> Figures:
    """The best threshold on all the rows, and the cross-validated quality of thresholds chosen in that way.

    The threshold is None where that is no better than giving every row the same label.
    """
    merit, good = _without_noise(rated.merit), rated.quality
    if not 0 < good.sum() < len(good):
        unknown = {key: Interval(np.nan).as_dict() for key in ("accuracy", "precision", "recall")}
        return unknown | {"threshold": None, "passed": None, "baseline_accuracy": None}
    passes = held_out_passes(merit, good, rated.clusters)
    rightly = passes * good
    shares = {
        "accuracy": (1 - abs(passes - good), np.ones(passes.shape)),
        "precision": (rightly, passes),
        "recall": (rightly, np.broadcast_to(good, passes.shape)),
    }
    found = {key: held_out_share(*terms, rated.clusters).as_dict() for key, terms in shares.items()}
    threshold = _shortened(best_threshold(merit, good), rated.merit)
    passed, baseline = float(np.mean(rated.merit >= threshold)), float(max(good.mean(), 1 - good.mean()))
    useful = merit.min() < threshold <= merit.max() and (found["accuracy"]["value"] or 0) > baseline + 1e-9
    return found | {
        "threshold": rated.sign * threshold + 0.0 if useful else None,
        "passed": passed if useful else None,
        "baseline_accuracy": baseline,
    }


def _reliability(rated: RatedScores) -> list[Figures]:
    """People's mean in bins of about equal size, from the lowest scores up. Equal scores share a bin."""
    scores = rated.values[rated.rows]
    distinct, bins = np.unique(scores, return_inverse=True)
    count = min(_BINS, max(2, len(scores) // _ROWS_IN_A_BIN))
    if len(distinct) > count:
        bins = ((ranks(scores) + 1) / 2 * count).astype(np.intp)
    return [
        {
            "rows": len(rows),
            "from": float(rated.values[rows].min()),
            "to": float(rated.values[rows].max()),
            "score": float(rated.values[rows].mean()),
            "human": human_mean(rated.ratings, rows).as_dict(),
        }
        for rows in (rated.rows[bins == one] for one in np.unique(bins))
    ]


def _system_level(rated: RatedScores, corpus_score: Callable[[Integers], float]) -> Figures:
    """Each system's corpus score beside people's mean, on the same rows, and how alike the two orders are."""
    members = {name: rated.only(rows).rows for name, rows in rated.ratings.systems.items()}
    members = {name: rows for name, rows in members.items() if len(rows)}
    scores = np.array([corpus_score(rows) for rows in members.values()])
    means = np.array([rated.ratings.values[rows].mean() for rows in members.values()])
    ours, theirs = (np.sign(values[:, None] - values)[np.triu_indices(len(values), 1)] for values in (scores, means))
    alike = ours * (1 if rated.higher_is_better == rated.ratings.higher_is_better else -1) == theirs
    return {
        **{
            key: small_sample_interval(key, measure(scores, means).value, len(scores)).as_dict()
            for key, measure in CORRELATIONS.items()
        },
        "pairs": len(alike),
        "pairs_alike": int(alike.sum()),
        "systems": {
            name: {"rows": len(rows), "score": finite(score), "human": float(mean)}
            for (name, rows), score, mean in zip(members.items(), scores, means, strict=True)
        },
    }


def _bias(rated: RatedScores) -> Figures:
    """How much better than rows rated alike the longer half of the candidates scores, and each system."""
    merit, systems = rated.merit, rated.ratings.systems

    def of(trait: Floats, tests: int) -> Figures:
        gain, p = trait_bias(merit, rated.quality, trait, rated.clusters)
        p = _corrected(p, tests)
        biased = bool(p < ALPHA and abs(gain.value) > _LEAST_BIAS * merit.std())
        return symmetric_interval(gain).as_dict() | {"p": finite(p), "biased": biased}

    return {
        "length": of(ranks(rated.ratings.lengths[rated.rows]), 1),
        "systems": {name: of(np.isin(rated.rows, rows).astype(float), len(systems)) for name, rows in systems.items()},
    }


def _without_noise(scores: Floats) -> Floats:
    """Round to twelve digits, so that no threshold separates scores that differ only by rounding error."""
    mantissas, exponents = np.frexp(scores)
    return np.ldexp(mantissas.round(12), exponents)


def _shortened(threshold: float, scores: Floats) -> float:
    """Keep no more digits than it takes to make the same decisions, so that it can be copied as it is printed."""
    rounded = (float(f"{threshold:.{digits}g}") for digits in range(4, 18))
    return next(short for short in rounded if np.array_equal(scores >= short, scores >= threshold))


def _average(estimates: Sequence[Statistic], ratings: Ratings) -> Statistic:
    """The mean over slices. Documents, say, are a sample themselves, while languages are fixed and their rows vary."""
    values = np.array([estimate.value for estimate in estimates])
    if all(len(estimate.clusters) == 1 for estimate in estimates):
        return mean(values, np.array([estimate.clusters[0] for estimate in estimates], dtype=np.intp))
    if ratings.cluster_name is None and len(estimates) >= FAIR_CLUSTERS:
        return mean(values)
    return weighted_sum(estimates, [1 / len(estimates)] * len(estimates))


def _on_scale(ratings: Ratings, estimate: Statistic, rows: Integers) -> Interval:
    interval = mean_interval(estimate, int(np.count_nonzero(~np.isnan(ratings.values[rows]))), ratings.step)
    return interval.within(0, 1) if ratings.labels else interval


def _corrected(p: float, tests: int) -> float:
    """Bonferroni's correction. An unknown p-value stays so."""
    return float(np.minimum(1, p * tests))
