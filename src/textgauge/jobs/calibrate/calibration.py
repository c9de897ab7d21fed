"""Put a calibration together: each score, its slices, and the scores against each other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from textgauge.analysis.calibration import Calibration
from textgauge.core.metric import Floats, Metric
from textgauge.core.scored import Scored
from textgauge.core.version import __version__
from textgauge.jobs.calibrate import measures
from textgauge.jobs.calibrate.advice import advise, cautions, deciding_measure, recommend
from textgauge.jobs.calibrate.measures import Summary, corrected, number
from textgauge.jobs.calibrate.paired import Paired, human_mean
from textgauge.jobs.calibrate.ratings import Ratings
from textgauge.jobs.calibrate.thresholds import settle
from textgauge.stats.agreement_intervals import symmetric_interval
from textgauge.stats.interval import ALPHA, FAIR_CLUSTERS, Integers
from textgauge.stats.statistic import Statistic, mean, weighted_sum
from textgauge.stats.threshold import SEED


def calibrate(
    scored: Scored, ratings: Ratings, names: Sequence[str] = (), max_error: float | None = None
) -> Calibration:
    """For the scores with these names, or else for all. With `max_error`, it also chooses a policy."""
    if ratings.cluster_name is None and scored.cluster:
        ratings = replace(ratings, cluster_name=scored.cluster, clusters=scored.clusters)
    every, definitions = ratings.included, scored.definitions()
    pairs, scores = {}, {}
    for name in names or scored.names:
        metric, place, definition = definitions[name]
        paired = pairs[name] = Paired(ratings, scored[name], definition.higher_is_better, every)
        score = scores[name] = measures.agreement(paired) | (measures.decisions(paired) if ratings.labels else {})
        score |= {"higher_is_better": definition.higher_is_better, "signature": scored.signatures[metric]}
        score |= {"reliability": measures.reliability(paired), "bias": measures.bias(paired)}
        if ratings.systems:
            corpus_score = partial(_corpus_score, metric, place, scored.statistics[metric])
            score["system_level"] = measures.system_level(paired, corpus_score)
        score["verdict"], score["advice"] = advise(name, score, paired)
    summary: Summary = {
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
        "comparisons": list(_comparisons(pairs, deciding_measure(ratings))),
    }
    for column, slices in ratings.slices.items():
        summary.setdefault("by", {})[column], summary.setdefault("mean_by", {})[column] = _sliced(pairs, slices)
    summary["best"], summary["recommendation"] = recommend(summary, pairs)
    summary["warnings"] = [*scored.summary["warnings"], *ratings.warnings, *cautions(summary, ratings)]
    if max_error is not None:
        summary["policy"], more = settle(scored, ratings, list(scores), max_error)
        summary["warnings"] += more
    return Calibration(summary | {"seed": SEED, "version": __version__}, scored, ratings)


def _corpus_score(metric: Metric, place: int, statistics: Floats, rows: Integers) -> float:
    return float(metric.aggregate(statistics[rows].sum(axis=0), np.array([float(len(rows))]))[place])


def _comparisons(pairs: Mapping[str, Paired], deciding: str) -> Iterator[Summary]:
    """For each two scores, the first one's lead in agreement, on the rows that both have."""
    for (first, a), (second, b) in combinations(pairs.items(), 2):
        if not np.array_equal(a.rows, b.rows):
            common = np.intersect1d(a.rows, b.rows)
            a, b = a.only(common), b.only(common)
        leads = {key: weighted_sum([a.estimates[key], b.estimates[key]], [a.turn, -b.turn]) for key in a.estimates}
        p = corrected(leads[deciding].p, math.comb(len(pairs), 2))
        yield {
            "first": first,
            "second": second,
            "rows": len(a.rows),
            **{key: symmetric_interval(lead).as_dict() for key, lead in leads.items()},
            "p": number(p),
            "better": (first if leads[deciding].value > 0 else second) if p < ALPHA else None,
        }


def _sliced(pairs: Mapping[str, Paired], slices: Mapping[str, Integers]) -> tuple[Summary, Summary]:
    """Each slice, and the mean over the slices in which agreement is defined."""
    ratings = next(iter(pairs.values())).ratings
    each: Summary = {
        label: {"rows": len(rows), "human": human_mean(ratings, rows).as_dict(), "scores": {}}
        for label, rows in slices.items()
    }
    means = {}
    for name, paired in pairs.items():
        parts = {label: paired.only(rows) for label, rows in slices.items()}
        for label, part in parts.items():
            each[label]["scores"][name] = measures.agreement(part)
        usable = [part for part in parts.values() if not np.isnan(part.estimates[deciding_measure(ratings)].value)]
        means[name] = {
            key: symmetric_interval(_average([part.estimates[key] for part in usable], ratings))
            .within(0 if ratings.labels else -1, 1)
            .as_dict()
            for key in paired.estimates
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
