"""What `score` does with a result's own values: intervals by cluster, and the gates `--min` and `--max`.

Both change the result's summary, and give back the warnings that they add to it.
"""

from collections.abc import Sequence

import numpy as np

from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.scored import Rows, Scored
from textgauge.stats.interval import Integers
from textgauge.workflows.gate import Evidence, Gate, decide, overall
from textgauge.workflows.labels import clusters, no_such_column
from textgauge.workflows.summary import counted, members, score_range, summarise, too_few


def find_clusters(rows: Rows, column: str) -> Integers:
    """Apart from `cluster_levels`, so that a wrong name is refused before any row is scored."""
    if (found := clusters(rows, column)) is None:
        raise no_such_column(rows, column, "--cluster")
    return found


def cluster_levels(result: Scored, units: Integers) -> list[str]:
    """Take each cluster, not each row, to be independent."""
    result.summary |= summarise(result.signatures, result.statistics, result.slices, units)
    return _add_warnings(result, too_few(len(result), result.summary["clusters"]))


def gate_levels(result: Scored, gates: Sequence[Gate], systems: Sequence[str] = ()) -> list[str]:
    """Add `verdict` and `gates`. Each system must pass by itself."""
    summary = result.summary
    places = members(result.slices[SYSTEM_COLUMN]) if systems else {}
    entries, warnings = [], []
    every: Sequence[str | None] = systems or (None,)
    for system in every:
        part = summary if system is None else summary["by"][SYSTEM_COLUMN][system]
        rows = np.arange(len(result)) if system is None else places[system]
        warnings += too_few(part["rows"], part.get("clusters"))
        for gate in gates:
            metric, _, definition = result.definitions()[gate.score]
            statistics, score = result.statistics[metric], part["scores"][gate.score]
            ends = None if score["low"] is None else (score["low"], score["high"])
            least, most = score_range(definition, statistics)
            # No interval can show perfection, so `--min json=1` asks only that these rows be perfect.
            if score["value"] is not None and (gate.limit >= most if gate.kind == "min" else gate.limit <= least):
                ends = score["value"], score["value"]
            unscored = [result.ids[i] for i in rows[np.isnan(statistics[rows, 0])]]
            unseen = [f"Unscored: {counted(unscored)}."] if unscored else []
            evidence = Evidence(value=score["value"], interval=ends, rows=len(rows) - len(unscored), unseen=unseen)
            entries.append(decide(gate, system, evidence))
    result.summary = {"verdict": overall(entries), "gates": entries, **summary}
    return _add_warnings(result, warnings)


def _add_warnings(result: Scored, warnings: Sequence[str]) -> list[str]:
    fresh = [text for text in dict.fromkeys(warnings) if text not in result.summary["warnings"]]
    result.summary["warnings"] = [*result.summary["warnings"], *fresh]
    return fresh
