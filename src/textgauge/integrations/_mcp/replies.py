"""Results cut down to what an agent should read: summaries, and the worst rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from textgauge.analysis.comparison import Comparison
from textgauge.analysis.explanation import Explanation
from textgauge.analysis.filtering import Decision, FilterSummary
from textgauge.analysis.primary_score import leading_score
from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import too_few
from textgauge.analysis.worst_rows import worst_first
from textgauge.core.result import Result
from textgauge.core.rows import Row
from textgauge.integrations._mcp.allowed import WITHHELD

MOST_ITEMS = 20
MOST_CHARACTERS = 400
ToolReply = dict[str, Any]


def brief(value: Any) -> Any:
    """The value with its numbers rounded, and its texts and lists cut. Each says how much it leaves out."""
    if isinstance(value, Mapping):
        return {clipped(key): brief(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        rest = [f"[{len(value) - MOST_ITEMS:,} more]"] if len(value) > MOST_ITEMS else []
        return [*map(brief, value[:MOST_ITEMS]), *rest]
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return clipped(value) if isinstance(value, str) else value


def clipped(text: str, most: int = MOST_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]} [{len(text) - most:,} more characters]"


def scored(result: Result, top: int, quote: bool = True) -> ToolReply:
    """The reply of `score`, ranked by the first metric's leading score. Without `quote`, a row has only numbers."""
    summary, known = result.summary, result.definitions()
    lead = leading_score(next(iter(result.signatures)))
    sign = 1 if known[lead][2].higher_is_better else -1
    places = worst_first([sign * result[lead]])[:top].tolist()
    rows = take(result.rows, places)
    slices = [
        {"column": column, "slice": label, "rows": part["rows"], **part["scores"][lead]}
        for column, parts in summary.get("by", {}).items()
        for label, part in parts.items()
    ]
    return {
        "rows": summary["rows"],
        **_nonempty(clusters=summary.get("clusters")),
        "scores": {
            name: _pick(found, "value low high unscored") | {"higher_is_better": known[name][2].higher_is_better}
            for name, found in summary["scores"].items()
        },
        **_nonempty(causes=summary.get("causes")),
        "ranked_by": lead,
        "worst": [
            {"id": rows[i].id if quote else str(i + 1), "scores": {name: float(result[name][i]) for name in known}}
            | {f"{label}.cause": causes[i] for label, causes in result.causes.items()}
            | (_texts(rows[i]) | _nonempty(notes=result.notes[i], reasons=_reasons(result, i)) if quote else {})
            for i in places
        ],
        **_nonempty(
            slices=sorted(slices, key=lambda part: -math.inf if part["value"] is None else sign * part["value"])
        ),
        "signatures": {metric.label: signature for metric, signature in result.signatures.items()},
        "warnings": [*(summary["warnings"] if quote else [WITHHELD]), *too_few(len(result), summary.get("clusters"))],
    }


def compared(comparison: Comparison, leading: Sequence[str], quote: bool = True) -> ToolReply:
    """The reply of `compare`, with the rows of the gate that fared worst, or else of the first leading score."""
    summary = comparison.summary
    gates = sorted(summary["gates"], key=lambda gate: ("fail", "inconclusive", "pass").index(gate["verdict"]))
    entries = summary["comparisons"]
    if gates:
        lead = next(entry for entry in entries if _pick(entry, "system score") == _pick(gates[0], "system score"))
    else:
        lead = next(entry for entry in entries if entry["score"] in leading)
    return {
        "verdict": summary["verdict"],
        "gates": [_pick(gate, "verdict reason") for gate in gates],
        "base": summary["base"],
        "comparisons": [_pick(entry, "system score base new delta low high p change rows") for entry in entries],
        "ranked_by": _pick(lead, "system score"),
        "worst": [
            _pick(row, "id base new base_candidate new_candidate") | _nonempty(reference="".join(row["references"][:1]))
            for row in lead["worst"]
        ],
        **_nonempty(slices=[_pick(part, "column value delta low high change") for part in lead["slices"]]),
        "warnings": summary["warnings"] if quote else [WITHHELD],
    }


def explained(found: Explanation) -> ToolReply:
    """The reply of `explain`."""
    summary = found.summary
    unsupported = [
        _pick(claim, "side text verdict")
        | _nonempty(evidence=claim["evidence"] and claim["evidence"]["text"], reason=claim["reason"])
        for claim in summary["claims"]
        if claim["verdict"] != "supported"
    ]
    return {
        **_pick(summary, "scores explained_by against reference_index"),
        **{key: [_pick(span, "text score") for span in summary[key]] for key in ("unsupported", "missing")},
        **_nonempty(claims=unsupported),
        **_pick(summary, "signatures notes warnings"),
    }


def judged(result: Result) -> ToolReply:
    """The reply of `judge`."""
    (metric,) = result.signatures
    threshold = getattr(metric, "threshold", 0.5)
    chances = result[leading_score(metric)].tolist()
    verdicts = [_verdict(chance, threshold) for chance in chances]
    return {
        **{verdict: verdicts.count(verdict) for verdict in ("correct", "wrong", "unscored")},
        "rows": [
            {"id": key, "verdict": verdict, "probability": chance}
            | _nonempty(reason=_reasons(result, i).get(metric.label), notes=result.notes[i])
            for i, (key, verdict, chance) in enumerate(zip(result.ids, verdicts, chances, strict=True))
        ],
        "signatures": {metric.label: result.signatures[metric]},
        "warnings": result.summary["warnings"],
    }


def decided(decisions: Sequence[Decision], summary: FilterSummary) -> ToolReply:
    """The reply of `gate`."""
    return {
        **_pick(summary, "accept reject undecided"),
        "rows": [_pick(vars(one), "id decision stage reason scores") | _nonempty(notes=one.notes) for one in decisions],
        **_pick(summary, "signatures version"),
        **_nonempty(usage=summary.get("usage")),
        "warnings": summary["warnings"],
    }


def _verdict(chance: float, threshold: float) -> str:
    if math.isnan(chance):
        return "unscored"
    return "correct" if chance >= threshold else "wrong"


def _reasons(result: Result, place: int) -> ToolReply:
    return _nonempty(**{label: texts[place] for label, texts in result.reasons.items()})


def _texts(row: Row) -> ToolReply:
    return {"candidate": row.candidate} | _nonempty(reference="".join(row.references[:1]), question=row.question)


def _pick(entry: Mapping[str, Any], keys: str) -> ToolReply:
    return {key: entry[key] for key in keys.split()}


def _nonempty(**values: Any) -> ToolReply:
    return {key: value for key, value in values.items() if value}
