"""Compare systems with a base: the one path behind the command and the Python API."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from textgauge.analysis.gates import Evidence, Gate, Limits, decide, gated_metrics, gates_for, overall, prerequisites
from textgauge.analysis.summary import TOO_FEW, counted, too_few
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.scored import Scored
from textgauge.core.version import __version__
from textgauge.jobs.compare.change import add_texts, metric_changes
from textgauge.jobs.compare.inputs import Input
from textgauge.jobs.compare.metrics import check_signatures, choose_metrics
from textgauge.jobs.compare.pairing import Pairing, pair, set_apart
from textgauge.jobs.compare.preference import Preferrer
from textgauge.jobs.compare.ranking import ranking, require_rankable
from textgauge.jobs.compare.systems import find_sides
from textgauge.jobs.score.rescoring import Scoring, rescored
from textgauge.metrics.registry import DEFAULT_METRIC
from textgauge.metrics.stored import StoredMetric
from textgauge.stats.interval import ALPHA

_IDS_KEPT = 100


class Compared(NamedTuple):
    """What `compare --format json` prints, and the rows behind it for a page."""

    summary: dict[str, Any]
    results: Mapping[str, Scored] = {}
    pairings: Sequence[Pairing] = ()


def compare(
    inputs: Mapping[str, Input],
    score: Scoring,
    *,
    metrics: Sequence[Metric] = (),
    max_drop: Limits | float | None = None,
    by: Sequence[str] = (),
    cluster: str | None = None,
    unpaired: bool = False,
    baseline: str | None = None,
    top: int = 5,
    rank: bool = False,
    prefer: Preferrer | None = None,
    as_stored: bool = False,
    keep_reasoning: bool = False,
) -> Compared:
    """`score` is called for each input that has no scores, once all that can be checked without them has been.

    It also scores a run of an earlier revision again, unless `as_stored` is set and all sides are of that revision.
    One number for `max_drop` holds for every score.
    """
    if top < 0:
        raise SettingsError(f"top is {top}. Give how many of the worst rows to show, from 0 up.")
    if prefer and unpaired:
        raise SettingsError("--prefer sets two outputs for one row side by side. Leave out --unpaired, or --prefer.")
    limits = max_drop if isinstance(max_drop, Mapping) else {}
    default = gated_metrics(limits) or ([] if prefer and max_drop in (None, {}) else [DEFAULT_METRIC])
    metrics, warnings = choose_metrics(inputs, metrics, default, as_stored=as_stored)
    if max_drop is not None and not isinstance(max_drop, Mapping):
        limits = {name: max_drop for metric in metrics for name in metric.score_names}
    gates = gates_for("max-drop", limits, metrics)
    by = list(dict.fromkeys(by or _sliced_by(inputs)))
    cluster = cluster or next(filter(None, (i.cluster for i in inputs.values() if isinstance(i, Scored))), None)
    base, *others = sides = find_sides(inputs, by, cluster, baseline)
    if rank:
        require_rankable(sides, metrics)
    match = set_apart if unpaired else pair
    pairings = [match(base, new, by, cluster) for new in others]
    with prefer or nullcontext():
        results = _results(inputs, score, metrics, keep_reasoning) if metrics else {}
        warnings += check_signatures(results, metrics) if metrics else []
        preferences = [prefer.weigh(pairing, systems=len(pairings), top=top) for pairing in pairings] if prefer else []
    spent = [result.summary.get("usage", {}) for name, result in results.items() if result is not inputs[name]]
    usage = _summed([*spent, prefer.usage if prefer else {}])
    for name, item in (dict(inputs) | results).items():
        told = item.summary["warnings"] if isinstance(item, Scored) else item.warnings
        told = [text for text in told if not text.startswith(TOO_FEW)]
        warnings += [f"{name}: {text}" if len(inputs) > 1 else text for text in told]
    entries: list[dict[str, Any]] = []
    decided = []
    for pairing in pairings:
        own = {
            entry["score"]: entry
            for metric in metrics
            for entry in metric_changes(pairing, results, metric, systems=len(pairings), top=top)
        }
        add_texts(pairing, list(own.values()))
        warnings += pairing.warnings
        missing = results[pairing.new.input].summary.get("missing", ()) if results else ()
        for entry in own.values():
            unscored = _unscored(pairing, results, entry["score"])
            entry["unscored"] = {"base": len(unscored[0]), "new": len(unscored[1])}
            warnings += too_few(min(entry["rows"].values()), entry["clusters"])
            for gate in (gate for gate in gates if gate.score == entry["score"]):
                fallen = [own[name] for name in prerequisites(gate, gates, metrics) if own[name]["change"] == "worse"]
                decided.append(_decide(gate, pairing, entry, unscored, fallen, missing))
        entries += own.values()
    other_pairs = (match(one, other, (), cluster) for one, other in combinations(others, 2))
    ranked, more = ranking(pairings, other_pairs, results, metrics) if rank else ([], [])
    summary = {
        "verdict": overall(decided),
        "gates": decided,
        "base": base.name,
        "paired": not unpaired,
        "cluster": cluster,
        "confidence": 1 - ALPHA / len(pairings),
        "systems": {pairing.new.name: _rows(pairing) for pairing in pairings},
        "comparisons": entries,
        **({"ranking": ranked} if rank else {}),
        **({"preferences": preferences} if prefer else {}),
        **({"usage": usage} if usage else {}),
        "warnings": list(dict.fromkeys([*warnings, *more, *(prefer.warnings if prefer else ())])),
        "version": __version__,
    }
    return Compared(summary, results, pairings)


def _results(
    inputs: Mapping[str, Input], score: Scoring, metrics: Sequence[Metric], keep_reasoning: bool
) -> dict[str, Scored]:
    """Every input's scores. What the first to be scored settles, such as a tokeniser, holds for the others."""
    results, current = {}, {metric.label: metric for metric in metrics if not isinstance(metric, StoredMetric)}
    for name, item in inputs.items():
        wanted = list(current.values())
        if isinstance(item, Scored):
            results[name] = rescored(
                item, score, only=current, asked=wanted, like=wanted, keep_reasoning=keep_reasoning
            )
        else:
            results[name] = score(item, wanted)
        for settled in results[name].signatures if results[name] is not item else ():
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
    slices = [item.slices if isinstance(item, Scored) else {} for item in inputs.values()]
    return (column for column in slices[0] if column != SYSTEM_COLUMN and all(column in some for some in slices))


def _unscored(pairing: Pairing, results: Mapping[str, Scored], score: str) -> list[list[str]]:
    """The ids of each side's unscored rows, whether they have a partner or not."""
    return [
        [side.ids[i] for i in np.flatnonzero(np.isnan(results[side.input][score][side.places])).tolist()]
        for side in (pairing.base, pairing.new)
    ]


def _decide(
    gate: Gate,
    pairing: Pairing,
    entry: Mapping[str, Any],
    unscored: Sequence[list[str]],
    fallen: Sequence[Mapping[str, Any]],
    missing: Sequence[str],
) -> dict[str, Any]:
    """`fallen` has the entries of the gate's prerequisites that clearly worsened. `missing` is as in a `Plan`."""
    names = pairing.base.name, pairing.new.name
    unseen = [f"Unscored in {name}: {counted(ids)}." for name, ids in zip(names, unscored, strict=True) if ids]
    # A system could pass by leaving out the rows that it gets wrong. Rows that it adds can hide nothing.
    if pairing.left_out[0]:
        unseen.append(f"Missing from {pairing.new.name}: {counted(pairing.left_out[0])}.")
    sign = -1 if entry["higher_is_better"] else 1
    ends = None if entry["low"] is None else sorted(sign * entry[end] + 0.0 for end in ("low", "high"))
    tied = pairing.paired and entry["delta"] == 0 and entry["shift"]["same"] == entry["rows"]["new"]
    # No interval can show that nothing at all changed, so a drop of 0 asks only that none of these pairs did.
    if gate.limit == 0 and tied:
        ends = [0.0, 0.0]
    evidence = Evidence(
        value=None if entry["delta"] is None else sign * entry["delta"],
        interval=(ends[0], ends[1]) if ends else None,
        rows=entry["rows"]["new"],
        clusters=entry["clusters"],
        constant=tied or all(side and side["min"] == side["max"] for side in entry["quantiles"].values()),
        unseen=[*unseen, *missing],
        faults=[f"{one['score']} clearly fell, from {one['base']:.4g} to {one['new']:.4g}." for one in fallen],
    )
    return decide(gate, pairing.new.name, evidence)


def _rows(pairing: Pairing) -> dict[str, Any]:
    only = [{"rows": len(ids), "ids": list(ids[:_IDS_KEPT])} for ids in pairing.left_out]
    return {
        "rows": {"base": len(pairing.base.ids), "new": len(pairing.new.ids)},
        "pairs": len(pairing.rows[0]) if pairing.paired else None,
        "only_in_base": only[0],
        "only_in_new": only[1],
    }
