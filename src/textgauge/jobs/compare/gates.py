"""Decide a comparison's gates for one system."""

from collections.abc import Iterator, Mapping, Sequence

from textgauge.analysis.comparison import Pairing, ScoreDifference
from textgauge.analysis.gates import GatedEstimate, GateEntry, ScoreGate, decide, prerequisites
from textgauge.analysis.summary import counted
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.jobs.compare.differences import unscored_ids


def decide_gates(
    gates: Sequence[ScoreGate],
    pairing: Pairing,
    results: Mapping[str, Result],
    metrics: Sequence[Metric],
    differences: Sequence[ScoreDifference],
) -> Iterator[GateEntry]:
    by_score = {entry["score"]: entry for entry in differences}
    for gate in gates:
        required = [by_score[name] for name in prerequisites(gate, gates, metrics)]
        evidence = _drop_evidence(gate, by_score[gate.score], required, _unchecked(pairing, results, gate))
        yield decide(gate, pairing.new.name, evidence)


def _unchecked(pairing: Pairing, results: Mapping[str, Result], gate: ScoreGate) -> list[str]:
    """A sentence for each kind of row that the gate could not check."""
    sentences = [
        f"Unscored in {side.name}: {counted(ids)}."
        for side in (pairing.base, pairing.new)
        if (ids := unscored_ids(side, results, gate.score))
    ]
    # A system could pass by leaving out the rows that it gets wrong. Rows that it adds can hide nothing.
    if pairing.left_out[0]:
        sentences.append(f"Missing from {pairing.new.name}: {counted(pairing.left_out[0])}.")
    return [*sentences, *results[pairing.new.input].summary.get("missing", ())]


def _drop_evidence(
    gate: ScoreGate,
    entry: ScoreDifference,
    required: Sequence[ScoreDifference],
    unchecked: Sequence[str],
) -> GatedEstimate:
    """By how much the score worsened. `required` has the scores without which it means nothing."""
    sign, low, high = -1 if entry["higher_is_better"] else 1, entry["low"], entry["high"]
    ends = None if low is None or high is None else sorted([sign * low + 0.0, sign * high + 0.0])
    tied = entry["shift"] is not None and entry["delta"] == 0 and entry["shift"]["same"] == entry["rows"]["new"]
    # No interval can show that nothing at all changed, so a drop of 0 asks only that none of these pairs did.
    if gate.limit == 0 and tied:
        ends = [0.0, 0.0]
    return GatedEstimate(
        value=None if entry["delta"] is None else sign * entry["delta"],
        interval=(ends[0], ends[1]) if ends else None,
        rows=entry["rows"]["new"],
        clusters=entry["clusters"],
        constant=tied or all(side and side["min"] == side["max"] for side in entry["quantiles"].values()),
        unseen=unchecked,
        faults=[
            f"{other['score']} clearly fell, from {other['base']:.4g} to {other['new']:.4g}."
            for other in required
            if other["change"] == "worse"
        ],
    )
