"""`tg.compare`: choose the metrics, pair the rows, score them, decide the gates and write the reports."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, Unpack

import numpy as np

from textgauge.analysis.comparison import Comparison, ComparisonSummary, Pairing, ScoreDifference, SystemRows
from textgauge.analysis.gates import GateEntry, Limits, checked_limits, gated_metrics, gates_for, overall
from textgauge.analysis.summary import TOO_FEW, too_few
from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.result import Result, definitions
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.jobs.compare.common_metrics import check_signatures, common_metrics, score_alike
from textgauge.jobs.compare.differences import score_differences
from textgauge.jobs.compare.gates import decide_drops, decide_flips, flip_gates
from textgauge.jobs.compare.inputs import ComparedInput, named_systems, open_systems
from textgauge.jobs.compare.pairing import find_sides, leave_unpaired, pair_by_id
from textgauge.jobs.compare.preference import PreferenceJudge
from textgauge.jobs.compare.ranking import ranking, require_rankable
from textgauge.jobs.load_run import Scoring
from textgauge.jobs.options import AnyPath, Options, listed, optional_path, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs, keeping_result
from textgauge.jobs.score.evaluation import score_rows
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.render.ci import CIReports
from textgauge.render.results import require_page_path, write_page
from textgauge.rows import Dataset
from textgauge.stats.interval import ALPHA
from textgauge.storage.chunks import StoredRows
from textgauge.storage.run import stored_manifest

_IDS_KEPT = 100


@takes_options
def compare(
    base: Any,
    *new: Any,
    references: AnyPath | Sequence[AnyPath] | None = None,
    sources: AnyPath | None = None,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    max_drop: Limits | float | None = None,
    max_flips: Limits | None = None,
    prefer: MetricLike | None = None,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    unpaired: bool = False,
    baseline: str | None = None,
    rank: bool = False,
    top: int = 5,
    junit: AnyPath | None = None,
    markdown: AnyPath | None = None,
    step_summary: AnyPath | None = None,
    report: AnyPath | None = None,
    overwrite: bool = False,
    vet: Callable[[Metric], Metric] | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Tell whether systems score worse than a base, and where.

    Args:
        base: A result of `tg.score` or `tg.load_run`, a run's folder, a data file, or a table such as a DataFrame.
        new: One or more of the same, or a dict of them by name.
        references: Text files of references, one a line. The systems are then text files too.
        sources: A text file of sources, one a line. The systems are then text files too.
        metrics: What to compare. By default, what the results have. Other rows are scored as they were.
        max_drop: The gates: by how much each named score may worsen. One number holds for every score.
        max_flips: Gates for a fixed suite: how many rows may go from pass to fail, as in `{"judge": 0}`. For a score
            without a verdict, give the value from which a row passes, as in `{"chrf@50": 0}`.
        prefer: A `tg.LLM` or its spec, to be asked which of each pair of candidates is better.
        by: Columns to slice by. By default, those that every result was sliced by.
        cluster: A column, or `question` or `source`. Rows with the same value are not taken to be independent. By
            default, the column that a result was scored with, or else each item's rows, as in `tg.score`.
        unpaired: The sides have different rows, as in a live A/B test.
        baseline: Where `base` holds several systems, the one to compare the others with.
        rank: Also put all the systems in order, as `summary["ranking"]`.
        top: How many of the rows that worsened most to give, with their texts.
        junit: A JUnit XML file to write, with a test case for each gate.
        markdown: A Markdown summary to write. It quotes the worst rows.
        step_summary: A GitHub job's summary, to which the gates' verdicts and figures are added.
        report: An HTML page to write.
        overwrite: Also replace files that textgauge did not write, or that were changed since.
        vet: For runs that you do not trust. It is given each metric before that scores any rows here, and returns the
            metric to use, or raises.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    runtime_of(options)  # A wrong option is refused before a large input is read.
    chosen, page = as_metrics(() if metrics is None else metrics), optional_path(report)
    names, systems = zip(*named_systems([base], *new), strict=True)
    reference_files = [references] if isinstance(references, str | os.PathLike) else list(references or ())
    junit, markdown, step_summary = map(optional_path, (junit, markdown, step_summary))
    gated = max_drop not in (None, {}) or bool(max_flips)
    reports = CIReports("compare", junit, markdown, gated=gated, step_summary=step_summary, overwrite=overwrite)
    if page:
        require_page_path(page)
    files = [systems, reference_files, sources, metrics, prefer, options.get("cache")]
    check_outputs({"junit": junit, "markdown": markdown, "report": report}, files, overwrite, step_summary)
    judge = PreferenceJudge(prefer, options) if prefer else None

    def score(data: Dataset, metrics: Sequence[Metric]) -> Result:
        if vet:
            metrics = list(map(vet, metrics))
        if not scratch:
            return score_rows(data, metrics, options)
        # Only a stored run keeps the spans that a page shades, and that are the reasons for flips.
        folder = Path(mkdtemp(dir=scratch))
        return replace(score_rows(data, metrics, options, out=folder), rows=StoredRows(folder, stored_manifest(folder)))

    with TemporaryDirectory(prefix="textgauge-") if page or max_flips else nullcontext() as scratch:
        comparison = compare_inputs(
            open_systems(systems, names, list(map(user_path, reference_files)), optional_path(sources), options),
            score,
            metrics=chosen,
            max_drop=max_drop,
            max_flips=max_flips,
            by=listed(by),
            cluster=cluster,
            unpaired=unpaired,
            baseline=baseline,
            top=top,
            rank=rank,
            prefer=judge,
            keep_reasoning=options.get("keep_reasoning", False),
        )
        warn(comparison.summary["warnings"])
        with keeping_result(comparison):
            reports.write(comparison)
            if page:
                write_page(comparison, page, overwrite=overwrite)
    # The rows that were scored here went with the scratch folder.
    return Comparison(comparison.summary) if scratch else comparison


def assert_no_regression(
    base: Any, *new: Any, max_drop: Mapping[str, float] | float | None = None, **options: Any
) -> Comparison:
    """For a test: `tg.compare`, and an `AssertionError` with its report unless every gate passes.

    An inconclusive gate is no pass. With neither `max_drop` nor `max_flips`, no score may worsen at all, which only a
    copy or a clear gain shows.
    """
    __tracebackhide__ = True
    if max_drop is None and not options.get("max_flips"):
        max_drop = 0.0
    comparison = compare(base, *new, max_drop=max_drop, **options)
    if not comparison.summary["gates"]:
        raise SettingsError(
            f"max_drop sets no gate, so nothing could fail. Give one, as in {option('max_drop', {'chrf': 1})}."
        )
    if comparison.verdict != "pass":
        reasons = [f"{gate['verdict'].upper()}: {gate['reason']}" for gate in comparison.summary["gates"]]
        raise AssertionError("\n".join([*reasons, "", str(comparison)]))
    return comparison


def compare_inputs(
    inputs: Mapping[str, ComparedInput],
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
    max_flips = checked_limits("max_flips", max_flips)
    limits = checked_limits("max_drop", max_drop) if isinstance(max_drop, Mapping) else {}
    default = gated_metrics(limits, [key.partition("@")[0].strip() for key in max_flips])
    only_preference = prefer is not None and max_drop in (None, {})
    if not (default or only_preference):
        default = [DEFAULT_METRIC]
    metrics, warnings = common_metrics(inputs, metrics, default, as_stored=as_stored)
    if max_drop is not None and not isinstance(max_drop, Mapping):
        limits = {name: max_drop for metric in metrics for name in metric.score_names}
    gates = gates_for("max_drop", limits, metrics)
    flip_checks = {gate.score: gate for gate in flip_gates(max_flips, metrics)}
    pass_marks = {name: gate.pass_mark for name, gate in flip_checks.items()}

    by = list(dict.fromkeys(by or _sliced_by(inputs)))
    cluster = cluster or next((i.cluster for i in inputs.values() if isinstance(i, Result) and i.cluster), None)
    base, *others = sides = find_sides(inputs, by, cluster, baseline)
    if rank:
        require_rankable(sides, metrics)
    match = leave_unpaired if unpaired else pair_by_id
    pairings = [match(base, new, by, cluster) for new in others]

    with prefer or nullcontext():
        results = {}
        if metrics:
            results = score_alike(inputs, score, metrics, keep_reasoning)
            warnings += check_signatures(results, metrics)
            for side in sides:
                side.result = results[side.input]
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
        found = score_differences(pairing, metrics, systems=len(pairings), top=top, pass_marks=pass_marks)
        differences += found
        decided += decide_drops(gates, pairing, metrics, found)
        warnings += pairing.warnings
        for entry in found:
            if entry["score"] in flip_checks:
                gate, entry["flips"] = decide_flips(flip_checks[entry["score"]], pairing)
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
    for metric in metrics:
        if metric.causes:
            causes = {side.name: metric.count_causes(side.statistics(metric)) for side in sides}
            summary.setdefault("causes", {})[metric.label] = causes
    if rank:
        other_pairs = (match(one, other, (), cluster) for one, other in combinations(others, 2))
        summary["ranking"], more = ranking(pairings, other_pairs, metrics)
        warnings += more
    spent = [result.summary.get("usage", {}) for name, result in results.items() if result is not inputs[name]]
    if prefer:
        summary["preferences"] = preferences
        spent.append(prefer.usage)
        warnings += prefer.warnings
    if usage := _summed(spent):
        summary["usage"] = usage
    summary["warnings"] = list(dict.fromkeys(warnings))
    return Comparison(summary, pairings)


def _require_compatible(top: int, prefer: PreferenceJudge | None, unpaired: bool, max_flips: object) -> None:
    if top < 0:
        raise SettingsError(f"{option('top', top)} is below 0. Give how many of the worst rows to show, from 0 up.")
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


def _summed(usages: Sequence[Mapping[str, Mapping[str, int]]]) -> dict[str, dict[str, int]]:
    """What each metric spent in all, from what it spent on each input."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for usage in usages:
        for label, counts in usage.items():
            totals[label].update(counts)
    return {label: dict(counts) for label, counts in totals.items()}


def _sliced_by(inputs: Mapping[str, ComparedInput]) -> Iterator[str]:
    """The columns that every result was already sliced by."""
    slices = [item.slices if isinstance(item, Result) else {} for item in inputs.values()]
    return (column for column in slices[0] if column != SYSTEM_COLUMN and all(column in some for some in slices))


def _input_warnings(inputs: Mapping[str, ComparedInput]) -> Iterator[str]:
    """What was said as each input was read or scored. The comparison counts its own rows, so that is left out."""
    for name, item in inputs.items():
        for text in item.summary["warnings"] if isinstance(item, Result) else item.warnings:
            if not text.startswith(TOO_FEW):
                yield f"{name}: {text}" if len(inputs) > 1 else text


def _row_counts(pairing: Pairing) -> SystemRows:
    only_base, only_new = pairing.before.left_out, pairing.after.left_out
    return {
        "rows": {"base": len(pairing.base.ids), "new": len(pairing.new.ids)},
        "pairs": len(pairing.after) if pairing.paired else None,
        "only_in_base": {"rows": len(only_base), "ids": only_base[:_IDS_KEPT]},
        "only_in_new": {"rows": len(only_new), "ids": only_new[:_IDS_KEPT]},
    }
