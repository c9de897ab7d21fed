"""Put a comparison's summary together: choose the metrics, pair the rows, score them, and decide the gates."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import combinations

import numpy as np

from textgauge.analysis.comparison import (
    Comparison,
    ComparisonSummary,
    Pairing,
    ScoreDifference,
    Side,
    SystemRows,
    UnmatchedRows,
)
from textgauge.analysis.gates import GateEntry, Limits, gated_metrics, gates_for, overall
from textgauge.analysis.summary import TOO_FEW, too_few
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Result, definitions
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.jobs.compare.common_metrics import check_signatures, common_metrics
from textgauge.jobs.compare.differences import score_differences
from textgauge.jobs.compare.flips import decide_flips, flip_gates
from textgauge.jobs.compare.gates import decide_gates
from textgauge.jobs.compare.inputs import Input
from textgauge.jobs.compare.pairing import leave_unpaired, pair_by_id
from textgauge.jobs.compare.preference import PreferenceJudge
from textgauge.jobs.compare.ranking import ranking, require_rankable
from textgauge.jobs.compare.systems import find_sides
from textgauge.jobs.score.rescoring import Scoring, rescored
from textgauge.metrics.registry import DEFAULT_METRIC
from textgauge.metrics.stored import StoredMetric
from textgauge.stats.interval import ALPHA

_IDS_KEPT = 100


def compare_inputs(
    inputs: Mapping[str, Input],
    score: Scoring,
    *,
    metrics: Sequence[Metric] = (),
    max_drop: Limits | float | None = None,
    max_flips: Limits | None = None,
    by: Sequence[str] = (),
    cluster: str | None = None,
    unpaired: bool = False,
    baseline: str | None = None,
    top: int = 5,
    rank: bool = False,
    prefer: PreferenceJudge | None = None,
    as_stored: bool = False,
    keep_reasoning: bool = False,
) -> Comparison:
    """Compare inputs that are already open. The keywords are those of `tg.compare`.

    `score` is called for each input that has no scores, once all that can be checked without them has been. It also
    scores a run of an earlier revision again, unless `as_stored` is set and all sides are of that revision.
    """
    _require_compatible(top, prefer, unpaired, max_flips)
    limits = max_drop if isinstance(max_drop, Mapping) else {}
    flip_limits = {key.partition("@")[0].strip(): limit for key, limit in (max_flips or {}).items()}
    default = gated_metrics(limits, flip_limits) or ([] if prefer and max_drop in (None, {}) else [DEFAULT_METRIC])
    metrics, warnings = common_metrics(inputs, metrics, default, as_stored=as_stored)
    if max_drop is not None and not isinstance(max_drop, Mapping):
        limits = {name: max_drop for metric in metrics for name in metric.score_names}
    gates = gates_for("max_drop", limits, metrics)
    flip_checks = {gate.score: gate for gate in flip_gates(max_flips or {}, metrics)}
    pass_marks = {name: gate.pass_mark for name, gate in flip_checks.items()}

    by = list(dict.fromkeys(by or _sliced_by(inputs)))
    cluster = cluster or next(filter(None, (i.cluster for i in inputs.values() if isinstance(i, Result))), None)
    base, *others = sides = find_sides(inputs, by, cluster, baseline)
    if rank:
        require_rankable(sides, metrics)
    match = leave_unpaired if unpaired else pair_by_id
    pairings = [match(base, new, by, cluster) for new in others]

    with prefer or nullcontext():
        results = _results(inputs, score, metrics, keep_reasoning) if metrics else {}
        warnings += check_signatures(results, metrics) if metrics else []
        preferences = [prefer.judge(pairing, systems=len(pairings), top=top) for pairing in pairings] if prefer else []
    warnings += _input_warnings(dict(inputs) | results)

    optional = [name for name, (_, _, score) in definitions(metrics).items() if score.optional]
    absent = {name for name in optional if all(np.isnan(result[name]).all() for result in results.values())}
    if not isinstance(max_drop, Mapping):
        # One limit for all scores leaves out those that no row has, such as citations where none cites.
        gates = [gate for gate in gates if gate.score not in absent]
    differences: list[ScoreDifference] = []
    decided: list[GateEntry] = []
    for pairing in pairings:
        found = score_differences(pairing, results, metrics, systems=len(pairings), top=top, pass_marks=pass_marks)
        differences += found
        decided += decide_gates(gates, pairing, results, metrics, found)
        warnings += pairing.warnings
        for entry in found:
            if entry["score"] in flip_checks:
                gate, entry["flips"] = decide_flips(flip_checks[entry["score"]], pairing, results)
                decided.append(gate)
            if entry["score"] not in absent:
                warnings += too_few(min(entry["rows"]["base"], entry["rows"]["new"]), entry["clusters"])

    summary: ComparisonSummary = {
        "verdict": overall(decided),
        "gates": decided,
        "base": base.name,
        "paired": not unpaired,
        "cluster": cluster,
        "confidence": 1 - ALPHA / len(pairings),
        "systems": {pairing.new.name: _row_counts(pairing) for pairing in pairings},
        "comparisons": differences,
        "warnings": [],
        "version": __version__,
    }
    if causes := {m.label: {side.name: _causes(side, results, m) for side in sides} for m in metrics if m.causes}:
        summary["causes"] = causes
    if rank:
        other_pairs = (match(one, other, (), cluster) for one, other in combinations(others, 2))
        summary["ranking"], more = ranking(pairings, other_pairs, results, metrics)
        warnings += more
    spent = [result.summary.get("usage", {}) for name, result in results.items() if result is not inputs[name]]
    if prefer:
        summary["preferences"] = preferences
        spent.append(prefer.usage)
        warnings += prefer.warnings
    if usage := _summed(spent):
        summary["usage"] = usage
    summary["warnings"] = list(dict.fromkeys(warnings))
    return Comparison(summary, results, pairings)


def _require_compatible(top: int, prefer: PreferenceJudge | None, unpaired: bool, max_flips: object) -> None:
    if top < 0:
        raise SettingsError(f"top is {top}. Give how many of the worst rows to show, from 0 up.")
    if prefer and unpaired:
        raise SettingsError(
            f"{option('prefer')} sets two outputs for one row side by side. "
            f"Leave out {option('unpaired', True)}, or {option('prefer')}."
        )
    if max_flips and unpaired:
        raise SettingsError(
            f"{option('max_flips')} follows each row from the base to the new side, so they must have the same rows. "
            f"Leave out {option('unpaired', True)}, or gate with {option('max_drop')}."
        )
    if max_flips is not None and not isinstance(max_flips, Mapping):
        raise SettingsError(
            f"{option('max_flips', max_flips)} names no score. Write it as in {option('max_flips', {'judge': 0})}."
        )


def _results(
    inputs: Mapping[str, Input], score: Scoring, metrics: Sequence[Metric], keep_reasoning: bool
) -> dict[str, Result]:
    """Every input's scores. What a metric chooses for the first input, such as a tokeniser, holds for the others."""
    results, current = {}, {metric.label: metric for metric in metrics if not isinstance(metric, StoredMetric)}
    for name, item in inputs.items():
        wanted = list(current.values())
        if isinstance(item, Result):
            results[name] = rescored(
                item, score, only=current, asked=wanted, like=wanted, keep_reasoning=keep_reasoning
            )
        else:
            results[name] = score(item, wanted)
        if results[name] is item:
            continue
        for settled in results[name].signatures:
            if settled.label in current and not current[settled.label].pinned:
                current[settled.label] = settled
    return results


def _summed(usages: Sequence[Mapping[str, Mapping[str, int]]]) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for usage in usages:
        for label, counts in usage.items():
            totals[label].update(counts)
    return {label: dict(counts) for label, counts in totals.items()}


def _sliced_by(inputs: Mapping[str, Input]) -> Iterator[str]:
    """The columns that every result was already sliced by."""
    slices = [item.slices if isinstance(item, Result) else {} for item in inputs.values()]
    return (column for column in slices[0] if column != SYSTEM_COLUMN and all(column in some for some in slices))


def _input_warnings(inputs: Mapping[str, Input]) -> Iterator[str]:
    """What was said as each input was read or scored. The comparison counts its own rows, so that is left out."""
    for name, item in inputs.items():
        for text in item.summary["warnings"] if isinstance(item, Result) else item.warnings:
            if not text.startswith(TOO_FEW):
                yield f"{name}: {text}" if len(inputs) > 1 else text


def _causes(side: Side, results: Mapping[str, Result], metric: Metric) -> dict[str, int]:
    counts = Counter(results[side.input].causes[metric.label][place] for place in side.places.tolist())
    return {cause: counts[cause] for cause in metric.causes}


def _row_counts(pairing: Pairing) -> SystemRows:
    only_base, only_new = (UnmatchedRows(rows=len(ids), ids=list(ids[:_IDS_KEPT])) for ids in pairing.left_out)
    return {
        "rows": {"base": len(pairing.base.ids), "new": len(pairing.new.ids)},
        "pairs": len(pairing.rows[0]) if pairing.paired else None,
        "only_in_base": only_base,
        "only_in_new": only_new,
    }
