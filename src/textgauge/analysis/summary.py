"""Corpus values and their intervals, over all the rows and each slice of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from textgauge.analysis.clusters import count_clusters
from textgauge.core.metric import Floats, Metric, Score
from textgauge.stats.interval import (
    ALPHA,
    FAIR_CLUSTERS,
    FAIR_ROWS,
    Estimate,
    Integers,
    jackknife,
    levels,
    unseen_reach,
)

TOO_FEW = "Intervals from fewer than"
"""How the warnings of `too_few` begin."""
_IDS_SHOWN = 3
_Label = TypeVar("_Label")


def summarise(
    signatures: Mapping[Metric, str],
    statistics: Mapping[Metric, Floats],
    slices: Mapping[str, Sequence[str]],
    clusters: Integers | None = None,
    *,
    named: bool = False,
) -> dict[str, Any]:
    """The `rows`, `scores`, `clusters` and `by` of a result's summary.

    Unless the user `named` the clusters, a column's slices count them only where some are more than single rows.
    """
    summary = _slice_summary(statistics, clusters)
    for metric, signature in signatures.items():
        for name in metric.score_names:
            summary["scores"][name]["signature"] = signature
    for column, labels in slices.items():
        parts = summary.setdefault("by", {})[column] = {
            label: _slice_summary(
                {m: s[rows] for m, s in statistics.items()}, None if clusters is None else clusters[rows]
            )
            for label, rows in members(labels).items()
        }
        if not named and all(part.get("clusters") == part["rows"] for part in parts.values()):
            for part in parts.values():
                del part["clusters"]
    return summary


def members(labels: Sequence[_Label]) -> dict[_Label, Integers]:
    """The places of each label, in the order in which the labels first come."""
    places = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    return {label: np.array(some, np.int64) for label, some in places.items()}


def score_range(score: Score, *statistics: Floats) -> tuple[float, float]:
    """A score's least and greatest value. One that declares neither, with only 0 and 1 in its rows, is a pass rate."""
    if score.low is None and score.high is None and all(np.isin(s[~np.isnan(s)], (0, 1)).all() for s in statistics):
        return 0.0, 1.0
    return -np.inf if score.low is None else score.low, np.inf if score.high is None else score.high


def counted(ids: Sequence[str], count: int | None = None, *, noun: str = "row") -> str:
    """How many rows there are, and the first of their ids."""
    count = len(ids) if count is None else count
    shown = ", ".join(ids[:_IDS_SHOWN]) + (", ..." if count > _IDS_SHOWN else "")
    return f"{count:,} {noun}{': id' if count == 1 else 's: ids'} {shown}"


def too_few(rows: int, clusters: int | None) -> list[str]:
    """A warning, where there are fewer units than the intervals are known to be right for."""
    if clusters is not None and clusters < FAIR_CLUSTERS:
        return [f"{TOO_FEW} {FAIR_CLUSTERS} clusters can be too narrow; there are {clusters}."]
    if rows < FAIR_ROWS:
        return [f"{TOO_FEW} {FAIR_ROWS} rows can be too narrow; there are {rows}."]
    return []


def _slice_summary(statistics: Mapping[Metric, Floats], clusters: Integers | None) -> dict[str, Any]:
    scores: dict[str, dict[str, float | None]] = {}
    rows = 0
    for metric, every_row in statistics.items():
        rows = len(every_row)
        estimates: Sequence[Estimate] = ()
        last = None
        for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
            scored = metric.has_score(every_row, place)
            unscored = rows - int(scored.sum())
            scores[name] = {"value": None, "low": None, "high": None, "unscored": unscored}
            if unscored == rows:
                continue
            some = every_row[scored] if unscored else every_row
            if last is None or not np.array_equal(scored, last):
                estimates = levels(jackknife(some, metric.aggregate, None if clusters is None else clusters[scored]))
                last = scored
            low, high = _interval(estimates[place], *score_range(score, some)) or (None, None)
            scores[name] |= {"value": estimates[place].value, "low": low, "high": high}
    summary: dict[str, Any] = {"rows": rows, "scores": scores}
    if causes := {metric.label: metric.count_causes(some) for metric, some in statistics.items() if metric.causes}:
        summary["causes"] = causes
    return summary | ({} if clusters is None else {"clusters": count_clusters(clusters)})


def _interval(estimate: Estimate, least: float, most: float) -> tuple[float, float] | None:
    value, ends = estimate.value, estimate.interval()
    if estimate.below == 0:
        down, up = unseen_reach(value, estimate.units, least, most, ALPHA)
        ends = value - down, value + up
    return ends and (min(max(ends[0], least), value), max(min(ends[1], most), value))
