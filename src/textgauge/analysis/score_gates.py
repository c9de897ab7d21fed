"""A result's own values: their summary with intervals by cluster, and the gates `min` and `max` on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from textgauge.analysis.clusters import any_shared
from textgauge.analysis.gates import GatedEstimate, GateEntry, ScoreGate, decide, overall, prerequisites
from textgauge.analysis.summary import TOO_FEW, counted, members, score_range, summarise, too_few
from textgauge.analysis.systems import find_systems
from textgauge.core.result import Result, Summary
from textgauge.stats.interval import Integers

_CONCLUDED = ("verdict", "gates", "rows", "scores", "causes", "cluster", "clusters", "by", "missing")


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
    systems = find_systems(result) if plan.gates else None
    slices = {**dict([systems] if systems else []), **result.slices}
    named = plan.cluster is not None
    clusters = result.clusters if named or any_shared(result.clusters) else None
    summary = summarise(result.signatures, result.statistics, slices, clusters, named=named)
    warnings = too_few(len(result), summary["clusters"]) if named else []
    if named:
        summary["cluster"] = plan.cluster
    if plan.missing:
        summary["missing"] = list(plan.missing)
    if plan.gates:
        every: Mapping[Any, Integers] = members(systems[1]) if systems else {None: np.arange(len(result))}
        entries = []
        for system, rows in every.items():
            part = summary["by"][systems[0]][system] if systems else summary
            entries += [_decide(result, gate, plan, system, rows, part) for gate in plan.gates]
            warnings += too_few(part["rows"], part.get("clusters"))
        summary = {"verdict": overall(entries), "gates": entries, **summary}
    earlier = [text for text in result.summary["warnings"] if not text.startswith(TOO_FEW)]
    kept = {key: value for key, value in result.summary.items() if key not in _CONCLUDED}
    result.summary = cast(Summary, summary | kept)
    result.summary["warnings"] = list(dict.fromkeys([*earlier, *warnings]))


def _decide(
    result: Result, gate: ScoreGate, plan: SummaryPlan, system: str | None, rows: Integers, part: Mapping[str, Any]
) -> GateEntry:
    """One gate's verdict on one system's `rows`, whose summary is `part`."""
    evidence = _evidence(result, gate, rows, part)
    evidence = replace(evidence, unseen=[*evidence.unseen, *plan.missing])
    # A refusal has no false claim, and so a perfect `facts`. Such rows must not be what carries the gate.
    for name in prerequisites(gate, plan.gates, result.signatures):
        lacking = result[name][rows] == 0
        if not lacking.any():
            continue
        rest = rows[~lacking]
        without = summarise({}, {m: s[rest] for m, s in result.statistics.items()}, {}, result.clusters[rest])
        if decide(gate, system, _evidence(result, gate, rest, without))["verdict"] != "pass":
            ids = counted([result.ids[i] for i in rows[lacking]])
            sentence = f"It is not shown to pass without the rows where {name} is 0 ({ids})."
            evidence = replace(evidence, unseen=[*evidence.unseen, sentence])
    return decide(gate, system, evidence)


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
        unseen=[f"Unscored: {counted(unscored)}."] if unscored else [],
    )
