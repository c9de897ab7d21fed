"""A result's summary: each score with its interval, over all rows and each slice, and the gates `min` and `max`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from textgauge.analysis.clusters import any_shared, count_clusters, item_clusters
from textgauge.analysis.gates import GatedEstimate, GateEntry, ScoreGate, decide, declared_range, overall, prerequisites
from textgauge.analysis.row_labels import NO_VALUE, labels, members
from textgauge.core.metric import Floats, Metric, Score
from textgauge.core.result import Result, Summary
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.rows.column_names import fold
from textgauge.rows.data_files import FILE_COLUMN
from textgauge.stats.interval import FAIR_CLUSTERS, FAIR_ROWS, Integers, jackknife, levels

TOO_FEW = "Intervals from fewer than"
"""How the warnings of `too_few` begin."""
_CONCLUDED = ("verdict", "gates", "rows", "scores", "causes", "cluster", "clusters", "by", "missing")
_IDS_SHOWN = 3
_SYSTEM_WORDS = "model generator provider checkpoint variant version method experiment filter system".split()
"""Words in the name of a column that may tell systems apart. lm-evaluation-harness has a row for each filter."""
_MOST_SYSTEMS = 100
_MOST_WORDS_IN_A_NAME = 4


@dataclass(frozen=True, kw_only=True)
class SummaryPlan:
    """What decides a summary, beside the scores and the slices. A stored run keeps it."""

    cluster: str | None = None
    """The column whose values are the clusters. By default each item is one."""
    gates: Sequence[ScoreGate] = ()
    missing: Sequence[str] = ()
    """What showed that the input lacks rows, as when a log is unfinished. No gate then passes."""

    @classmethod
    def of(cls, summary: Mapping[str, Any]) -> "SummaryPlan":
        """The plan that gave this summary."""
        gates = (ScoreGate(gate["kind"], gate["score"], gate["limit"]) for gate in summary.get("gates", ()))
        return cls(cluster=summary.get("cluster"), gates=list(dict.fromkeys(gates)), missing=summary.get("missing", ()))


def conclude(result: Result, plan: SummaryPlan) -> None:
    """Work out the result's summary from its scores, slices and clusters. Each system must pass the gates by itself."""
    systems = find_systems(result) if plan.gates else {}
    summary = _scores_and_slices(result, {**systems, **result.slices}, named=plan.cluster is not None)
    warnings = []
    if plan.cluster is not None:
        summary["cluster"] = plan.cluster
        warnings += too_few(len(result), summary["clusters"])
    if plan.missing:
        summary["missing"] = list(plan.missing)
    if plan.gates:
        gated: list[tuple[str | None, Integers, Mapping[str, Any]]] = [
            (system, rows, summary["by"][column][system])
            for column, names in systems.items()
            for system, rows in members(names).items()
        ]
        entries = []
        for system, rows, part in gated or [(None, np.arange(len(result)), summary)]:
            entries += [_decide(result, gate, plan, system, rows, part) for gate in plan.gates]
            warnings += too_few(part["rows"], part.get("clusters"))
        summary = {"verdict": overall(entries), "gates": entries, **summary}
    earlier = [text for text in result.summary["warnings"] if not text.startswith(TOO_FEW)]
    kept = {key: value for key, value in result.summary.items() if key not in _CONCLUDED}
    result.summary = cast(Summary, summary | kept)
    result.summary["warnings"] = list(dict.fromkeys([*earlier, *warnings]))


def summarise(statistics: Mapping[Metric, Floats], clusters: Integers | None) -> dict[str, Any]:
    """The `SliceSummary` of some rows, from each metric's statistics [row, statistic]."""
    summary: dict[str, Any] = {"rows": 0, "scores": {}}
    for metric, own in statistics.items():
        summary["rows"] = len(own)
        summary["scores"] |= _metric_scores(metric, own, clusters)
    if causes := {metric.label: metric.count_causes(own) for metric, own in statistics.items() if metric.causes}:
        summary["causes"] = causes
    if clusters is not None:
        summary["clusters"] = count_clusters(clusters)
    return summary


def find_systems(result: Result) -> dict[str, Sequence[str]]:
    """Each row's system, under the name of the one column that tells them apart. Empty if there is only one system.

    A `system` column does, unless it holds system prompts. Those, and columns such as `model_name` and `file`, do
    where their values answer the same items.
    """
    items = result.clusters if result.cluster is None else item_clusters(result.keys)
    columns = [column for column in result.rows.columns if fold(column) == SYSTEM_COLUMN]
    if any_shared(items):
        columns += [column for word in _SYSTEM_WORDS for column in result.rows.columns if word in fold(column)]
        columns += [column for column in result.rows.columns if fold(column) == FILE_COLUMN]
    for column in dict.fromkeys(columns):
        values = result.slices.get(column) or list(labels(result.rows, column))
        distinct = set(values)
        named = fold(column) == SYSTEM_COLUMN and all(map(_is_name, distinct - {NO_VALUE}))
        if len(distinct) > 1 and (named or (len(distinct) <= _MOST_SYSTEMS and _answer_the_same(items, values))):
            return {column: values}
    return {}


def score_range(score: Score, *statistics: Floats) -> tuple[float, float]:
    """A score's least and greatest value. One that declares neither, with only 0 and 1 in its rows, is a pass rate."""
    if score.low is None and score.high is None and all(map(is_binary, statistics)):
        return 0.0, 1.0
    return declared_range(score)


def is_binary(values: Floats) -> bool:
    """Whether every value is 0, 1 or NaN."""
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def counted_ids(ids: Sequence[str], noun: str = "row") -> str:
    """How many rows there are, and the first of their ids, as in `2 rows: ids 4, 7`."""
    shown = ", ".join(ids[:_IDS_SHOWN]) + (", ..." if len(ids) > _IDS_SHOWN else "")
    return f"1 {noun}: id {shown}" if len(ids) == 1 else f"{len(ids):,} {noun}s: ids {shown}"


def too_few(rows: int, clusters: int | None) -> list[str]:
    """A warning, where there are fewer units than the intervals are known to be right for."""
    if clusters is not None and clusters < FAIR_CLUSTERS:
        return [f"{TOO_FEW} {FAIR_CLUSTERS} clusters can be too narrow; there are {clusters}."]
    if rows < FAIR_ROWS:
        return [f"{TOO_FEW} {FAIR_ROWS} rows can be too narrow; there are {rows}."]
    return []


def _scores_and_slices(result: Result, slices: Mapping[str, Sequence[str]], *, named: bool) -> dict[str, Any]:
    """Summarise all rows and each slice. Clusters are counted if the user `named` them, or some have several rows."""
    clusters = result.clusters if named or any_shared(result.clusters) else None
    summary = summarise(result.statistics, clusters)
    for metric, signature in result.signatures.items():
        for name in metric.score_names:
            summary["scores"][name]["signature"] = signature
    for column, row_labels in slices.items():
        parts = {label: _summarise_rows(result, rows, clusters) for label, rows in members(row_labels).items()}
        if not named and all(part.get("clusters") == part["rows"] for part in parts.values()):
            for part in parts.values():
                del part["clusters"]
        summary.setdefault("by", {})[column] = parts
    return summary


def _summarise_rows(result: Result, rows: Integers, clusters: Integers | None) -> dict[str, Any]:
    statistics = {metric: own[rows] for metric, own in result.statistics.items()}
    return summarise(statistics, None if clusters is None else clusters[rows])


def _metric_scores(metric: Metric, statistics: Floats, clusters: Integers | None) -> dict[str, dict[str, Any]]:
    """The `ScoreSummary` of each of the metric's scores. Scores that the same rows have share one jackknife."""
    scores: dict[str, dict[str, Any]] = {}
    estimated_rows = None
    for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
        scored = metric.has_score(statistics, place)
        unscored = len(statistics) - int(scored.sum())
        scores[name] = {"value": None, "low": None, "high": None, "unscored": unscored}
        if unscored == len(statistics):
            continue
        some = statistics[scored] if unscored else statistics
        if estimated_rows is None or not np.array_equal(scored, estimated_rows):
            estimates = levels(jackknife(some, metric.aggregate, None if clusters is None else clusters[scored]))
            estimated_rows = scored
        low, high = estimates[place].interval_within(*score_range(score, some)) or (None, None)
        scores[name] |= {"value": estimates[place].value, "low": low, "high": high}
    return scores


def _decide(
    result: Result, gate: ScoreGate, plan: SummaryPlan, system: str | None, rows: Integers, part: Mapping[str, Any]
) -> GateEntry:
    """One gate's verdict on one system's `rows`, whose summary is `part`."""
    evidence = _evidence(result, gate, rows, part)
    unchecked = [*evidence.unchecked, *plan.missing]
    # A refusal has no false claim, and so a perfect `facts`. Such rows must not be what carries the gate.
    for name in prerequisites(gate, plan.gates, result.signatures):
        lacking = result[name][rows] == 0
        if not lacking.any():
            continue
        rest = rows[~lacking]
        without = _evidence(result, gate, rest, _summarise_rows(result, rest, result.clusters))
        if decide(gate, system, without)["verdict"] != "pass":
            ids = counted_ids([result.ids[i] for i in rows[lacking]])
            unchecked.append(f"It is not shown to pass without the rows where {name} is 0 ({ids}).")
    return decide(gate, system, replace(evidence, unchecked=unchecked))


def _evidence(result: Result, gate: ScoreGate, rows: Integers, part: Mapping[str, Any]) -> GatedEstimate:
    metric, place, definition = result.definitions()[gate.score]
    statistics, score = result.statistics[metric], part["scores"][gate.score]
    ends = None if score["low"] is None else (score["low"], score["high"])
    least, most = score_range(definition, statistics)
    # No interval can show perfection, so a minimum of 1 for `json` asks only that these rows be perfect.
    if score["value"] is not None and (gate.limit >= most if gate.kind == "min" else gate.limit <= least):
        ends = score["value"], score["value"]
    unscored = [result.ids[i] for i in rows[np.isnan(statistics[rows, 0])]]
    values = result[gate.score][rows[metric.has_score(statistics[rows], place)]]
    return GatedEstimate(
        value=score["value"],
        interval=ends,
        rows=len(values),
        clusters=part.get("clusters"),
        constant=bool((values == values[:1]).all()),
        unchecked=[f"Unscored: {counted_ids(unscored)}."] if unscored else [],
    )


def _is_name(value: str) -> bool:
    """Whether the value reads as the name of a system, and not as a system prompt."""
    return len(value.split()) <= _MOST_WORDS_IN_A_NAME and not value.endswith(tuple(".!?:。"))


def _answer_the_same(items: Integers, values: Sequence[str]) -> bool:
    """Whether most rows are of items that have several values. An item's number is the place of its first row."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    systems = np.fromiter(map(numbers.__getitem__, values), np.int64)
    shared = np.isin(items, items[systems != systems[items]])
    return bool(shared.mean() > 1 / 2)
