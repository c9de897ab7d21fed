"""Put a calibration's summary together: each score, its slices, and the scores against each other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import cast

import numpy as np

from textgauge.analysis.calibration import Calibration, CalibrationSummary, Ratings
from textgauge.core.metric import Floats, Metric
from textgauge.core.result import Result
from textgauge.core.version import __version__
from textgauge.jobs.calibrate import measures
from textgauge.jobs.calibrate.advice import advise, cautions, deciding_measure, recommend
from textgauge.jobs.calibrate.measures import Entry, corrected
from textgauge.jobs.calibrate.policy import choose_policy
from textgauge.jobs.calibrate.rated_scores import RatedScores, human_mean
from textgauge.stats.agreement_intervals import symmetric_interval
from textgauge.stats.interval import ALPHA, FAIR_CLUSTERS, Integers, finite
from textgauge.stats.statistic import Statistic, mean, weighted_sum
from textgauge.stats.threshold import SEED


def calibrate_scores(
    scored: Result, ratings: Ratings, names: Sequence[str] = (), max_error: float | None = None
) -> Calibration:
    """For the scores with these names, or else for all. With `max_error`, it also chooses a policy."""
    if ratings.cluster_name is None and scored.cluster:
        ratings = replace(ratings, cluster_name=scored.cluster, clusters=scored.clusters)
    every, definitions = ratings.included, scored.definitions()
    by_score, scores = {}, {}
    for name in names or scored.names:
        metric, place, definition = definitions[name]
        rated = by_score[name] = RatedScores(ratings, scored[name], definition.higher_is_better, every)
        score = scores[name] = measures.agreement(rated) | (measures.threshold_quality(rated) if ratings.labels else {})
        score |= {"higher_is_better": definition.higher_is_better, "signature": scored.signatures[metric]}
        score |= {"reliability": measures.reliability(rated), "bias": measures.bias(rated)}
        if ratings.systems:
            corpus_score = partial(_corpus_score, metric, place, scored.statistics[metric])
            score["system_level"] = measures.system_level(rated, corpus_score)
        score["verdict"], score["advice"] = advise(name, score, rated)
    summary: Entry = {
        "rows": len(every),
        "picked": len(scored) - len(every),
        "rated": len(ratings.rated),
        "kind": "labels" if ratings.labels else "ratings",
        "human": {
            "column": ratings.name,
            "higher_is_better": ratings.higher_is_better,
            "mean": human_mean(ratings, every).as_dict(),
        },
        "cluster": ratings.cluster_name,
        "clusters": len(np.unique(ratings.clusters[ratings.rated])),
        "scores": scores,
        "comparisons": list(_comparisons(by_score, deciding_measure(ratings))),
    }
    for column, slices in ratings.slices.items():
        summary.setdefault("by", {})[column], summary.setdefault("mean_by", {})[column] = _sliced(by_score, slices)
    summary["best"], summary["recommendation"] = recommend(summary, by_score)
    summary["warnings"] = [*scored.summary["warnings"], *ratings.warnings, *cautions(summary, ratings)]
    if max_error is not None:
        summary["policy"], more = choose_policy(scored, ratings, list(scores), max_error)
        summary["warnings"] += more
    return Calibration(cast(CalibrationSummary, summary | {"seed": SEED, "version": __version__}), scored, ratings)


def _corpus_score(metric: Metric, place: int, statistics: Floats, rows: Integers) -> float:
    return float(metric.aggregate(statistics[rows].sum(axis=0), np.array([float(len(rows))]))[place])


def _comparisons(by_score: Mapping[str, RatedScores], deciding: str) -> Iterator[Entry]:
    """For each two scores, the first one's lead in agreement, on the rows that both have."""
    for (first, a), (second, b) in combinations(by_score.items(), 2):
        if not np.array_equal(a.rows, b.rows):
            common = np.intersect1d(a.rows, b.rows)
            a, b = a.only(common), b.only(common)
        leads = {
            key: weighted_sum([a.estimates[key], b.estimates[key]], [a.agreement_sign, -b.agreement_sign])
            for key in a.estimates
        }
        p = corrected(leads[deciding].p, math.comb(len(by_score), 2))
        yield {
            "first": first,
            "second": second,
            "rows": len(a.rows),
            **{key: symmetric_interval(lead).as_dict() for key, lead in leads.items()},
            "p": finite(p),
            "better": (first if leads[deciding].value > 0 else second) if p < ALPHA else None,
        }


def _sliced(by_score: Mapping[str, RatedScores], slices: Mapping[str, Integers]) -> tuple[Entry, Entry]:
    """Each slice, and the mean over the slices in which agreement is defined."""
    ratings = next(iter(by_score.values())).ratings
    each: Entry = {
        label: {"rows": len(rows), "human": human_mean(ratings, rows).as_dict(), "scores": {}}
        for label, rows in slices.items()
    }
    means = {}
    for name, rated in by_score.items():
        parts = {label: rated.only(rows) for label, rows in slices.items()}
        for label, part in parts.items():
            each[label]["scores"][name] = measures.agreement(part)
        usable = [part for part in parts.values() if not np.isnan(part.estimates[deciding_measure(ratings)].value)]
        means[name] = {
            key: symmetric_interval(_average([part.estimates[key] for part in usable], ratings))
            .within(0 if ratings.labels else -1, 1)
            .as_dict()
            for key in rated.estimates
        } | {"slices": len(usable), "skipped": len(parts) - len(usable)}
    return each, means


def _average(estimates: Sequence[Statistic], ratings: Ratings) -> Statistic:
    """Slices such as documents are a sample themselves. Slices such as languages are fixed, and their rows vary."""
    values = np.array([estimate.value for estimate in estimates])
    if all(len(estimate.clusters) == 1 for estimate in estimates):
        return mean(values, np.array([estimate.clusters[0] for estimate in estimates], dtype=np.intp))
    if ratings.cluster_name is None and len(estimates) >= FAIR_CLUSTERS:
        return mean(values)
    return weighted_sum(estimates, [1 / len(estimates)] * len(estimates))
