"""A result's own values: their summary with intervals by cluster, and the gates `--min` and `--max` on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textgauge.core.scored import Scored
from textgauge.workflows.clusters import any_shared, find_clusters  # noqa: F401
from textgauge.workflows.gate import Evidence, Gate, decide, overall
from textgauge.workflows.summary import counted, members, score_range, summarise, too_few
from textgauge.workflows.systems import find_systems

_CONCLUDED = ("verdict", "gates", "rows", "scores", "cluster", "clusters", "by")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What decides a summary, beside the scores and the slices. A stored run keeps it."""

    cluster: str | None = None
    """The column whose values are the clusters. By default each item is one."""
    gates: Sequence[Gate] = ()

    @classmethod
    def of(cls, summary: Mapping[str, Any]) -> "Plan":
        """The plan that gave this summary."""
        gates = (Gate(gate["kind"], gate["score"], gate["limit"]) for gate in summary.get("gates", ()))
        return cls(cluster=summary.get("cluster"), gates=list(dict.fromkeys(gates)))


def conclude(result: Scored, plan: Plan) -> None:
    """Work out the result's summary from its scores, slices and clusters. Each system must pass the gates by itself."""
    systems = find_systems(result) if plan.gates else None
    slices = {**dict([systems] if systems else []), **result.slices}
    named = plan.cluster is not None
    clusters = result.clusters if named or any_shared(result.clusters) else None
    summary = summarise(result.signatures, result.statistics, slices, clusters, named=named)
    warnings = too_few(len(result), summary["clusters"]) if named else []
    if named:
        summary["cluster"] = plan.cluster
    if plan.gates:
        parts: list[tuple[str | None, Any, Any]] = [(None, summary, np.arange(len(result)))]
        if systems:
            parts = [(name, summary["by"][systems[0]][name], rows) for name, rows in members(systems[1]).items()]
        entries = [_decide(gate, result, *part) for part in parts for gate in plan.gates]
        warnings += [text for _, part, _ in parts for text in too_few(part["rows"], part.get("clusters"))]
        summary = {"verdict": overall(entries), "gates": entries, **summary}
    result.summary = summary | {key: value for key, value in result.summary.items() if key not in _CONCLUDED}
    result.summary["warnings"] = list(dict.fromkeys([*result.summary["warnings"], *warnings]))


def _decide(gate: Gate, result: Scored, system: str | None, part: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    metric, _, definition = result.definitions()[gate.score]
    statistics, score = result.statistics[metric], part["scores"][gate.score]
    ends = None if score["low"] is None else (score["low"], score["high"])
    least, most = score_range(definition, statistics)
    # No interval can show perfection, so `--min json=1` asks only that these rows be perfect.
    if score["value"] is not None and (gate.limit >= most if gate.kind == "min" else gate.limit <= least):
        ends = score["value"], score["value"]
    unscored = [result.ids[i] for i in rows[np.isnan(statistics[rows, 0])]]
    evidence = Evidence(
        value=score["value"],
        interval=ends,
        rows=len(rows) - len(unscored),
        clusters=part.get("clusters"),
        unseen=[f"Unscored: {counted(unscored)}."] if unscored else [],
    )
    return decide(gate, system, evidence)


def cluster_levels(result: Scored, units: Any) -> None:
    result.clusters = units
    conclude(result, Plan(cluster="column", gates=Plan.of(result.summary).gates))


def gate_levels(result: Scored, gates: Sequence[Gate], _: Sequence[str]) -> None:
    conclude(result, Plan(cluster=result.summary.get("cluster"), gates=gates))
