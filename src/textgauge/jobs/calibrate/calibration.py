"""Put a calibration together: each score, its slices, and the scores against each other."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Floats, Metric
from textgauge.core.scored import Scored
from textgauge.core.spec import parse_spec
from textgauge.core.version import __version__
from textgauge.jobs.calibrate import measures
from textgauge.jobs.calibrate.advice import advise, cautions, deciding_measure, recommend
from textgauge.jobs.calibrate.measures import Summary, corrected, number
from textgauge.jobs.calibrate.paired import Paired, human_mean
from textgauge.jobs.calibrate.ratings import Ratings
from textgauge.jobs.calibrate.thresholds import settle
from textgauge.jobs.filter.policy_file import write_policy
from textgauge.metrics.function import Function
from textgauge.stats.confidence import symmetric_interval
from textgauge.stats.interval import ALPHA, FAIR_CLUSTERS, Integers
from textgauge.stats.statistic import Statistic, mean, weighted_sum
from textgauge.stats.threshold import SEED


class Calibration:
    """How well each score agrees with people."""

    def __init__(self, summary: dict[str, Any], functions: Mapping[str, Function] | None = None) -> None:
        self.summary = summary
        """What `calibrate --format json` prints."""
        self._functions = functions or {}

    @property
    def recommendation(self) -> str:
        """Which score to use here, if any, and for what."""
        return str(self.summary["recommendation"])

    @property
    def policy(self) -> dict[str, list[Any]] | None:
        """What `Gate` takes. None without `max_error`, or where no thresholds could be shown to keep to it."""
        found = self.summary.get("policy")
        if not found or not found["score"]:
            return None
        policy = {key: list(found[key]) for key in ("metrics", "accept", "reject")}
        # No signature can rebuild a function.
        function = self._functions.get(found["score"])
        return policy | {"metrics": [function]} if function else policy

    def save_policy(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the policy as TOML. One that textgauge wrote there is replaced, but for its [llm] table.

        A policy that a person wrote or changed is replaced only with `overwrite`.

        Raises:
            TextgaugeError: If there is no policy, or the file is something else. Nothing is written then.
        """
        found = self.summary.get("policy")
        if not found:
            raise SettingsError("This calibration has no policy. Give calibrate a limit, as in max_error=0.05.")
        if not found["score"]:
            raise InputError(found["advice"])
        if parse_spec(found["metrics"][0])[0] == Function.kind:
            raise SettingsError(
                f"{found['score']} is a Python function, which no file can hold. Use tg.Gate(calibration.policy)."
            )
        comment = (
            f"Calibrated against {self.summary['human']['column']!r} by textgauge {self.summary['version']}. "
            f"{found['advice']} The bound is for these lines and this metric, and not for an LLM's verdicts."
        )
        write_policy(user_path(path), found, comment, overwrite)

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{name}={score['verdict']!r}" for name, score in self.summary["scores"].items())
        return f"Calibration(rated={self.summary['rated']}, {verdicts})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Calibration, (self.summary,)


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
            "mean": human_mean(ratings, every).plain(),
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
    functions = {name: metric for name, (metric, *_) in definitions.items() if isinstance(metric, Function)}
    return Calibration(summary | {"seed": SEED, "version": __version__}, functions)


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
            **{key: symmetric_interval(lead).plain() for key, lead in leads.items()},
            "p": number(p),
            "better": (first if leads[deciding].value > 0 else second) if p < ALPHA else None,
        }


def _sliced(pairs: Mapping[str, Paired], slices: Mapping[str, Integers]) -> tuple[Summary, Summary]:
    """Each slice, and the mean over the slices in which agreement is defined."""
    ratings = next(iter(pairs.values())).ratings
    each: Summary = {
        label: {"rows": len(rows), "human": human_mean(ratings, rows).plain(), "scores": {}}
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
            .plain()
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
