"""`tg.compare` and `tg.assert_no_regression`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, Unpack

from textgauge.analysis.comparison import Comparison
from textgauge.analysis.gates import Limits
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.result import Result, require_rows
from textgauge.core.spelling import option
from textgauge.jobs.compare.inputs import Input, Reading, open_inputs
from textgauge.jobs.compare.preference import PreferenceJudge
from textgauge.jobs.compare.summary import compare_inputs
from textgauge.jobs.options import AnyPath, Options, listed, optional_path, reading_of, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs, keeping_result
from textgauge.jobs.score.evaluation import score_rows
from textgauge.metrics.registry import MetricLike, as_metrics
from textgauge.render.ci import CIReports
from textgauge.render.results import require_page_path, write_page
from textgauge.rows import Dataset, is_table, read_data
from textgauge.storage.run import stored_manifest
from textgauge.storage.stored_rows import StoredRows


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

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    runtime_of(options)  # A wrong option is refused before a large input is read.
    chosen, page = as_metrics(() if metrics is None else metrics), optional_path(report)
    names, systems = zip(*_named([base], *new), strict=True)
    reference_files = [references] if isinstance(references, str | os.PathLike) else list(references or ())
    junit, markdown, step_summary = map(optional_path, (junit, markdown, step_summary))
    gated = max_drop not in (None, {}) or bool(max_flips)
    reports = CIReports("compare", junit, markdown, gated=gated, step_summary=step_summary, overwrite=overwrite)
    if page:
        require_page_path(page)
    files = [systems, reference_files, sources, metrics, prefer, options.get("cache")]
    check_outputs({"junit": junit, "markdown": markdown, "report": report}, files, overwrite, step_summary)
    reading = Reading(
        references=list(map(user_path, reference_files)), source=optional_path(sources), **reading_of(options)
    )
    judge = PreferenceJudge(prefer, options) if prefer else None

    def score(data: Dataset, metrics: Sequence[Metric]) -> Result:
        if not scratch:
            return score_rows(data, metrics, options)
        # Only a stored run keeps the spans that a page shades, and that are the reasons for flips.
        folder = Path(mkdtemp(dir=scratch))
        return replace(score_rows(data, metrics, options, out=folder), rows=StoredRows(folder, stored_manifest(folder)))

    with TemporaryDirectory(prefix="textgauge-") if page or max_flips else nullcontext() as scratch:
        comparison = compare_inputs(
            open_inputs([_system(system, reading) for system in systems], reading, names),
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
            keep_reasoning=reading.keep_reasoning,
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


def _named(*arguments: Any) -> list[tuple[str | None, Any]]:
    """Each system with its name, if it has one. An argument is a system, or a list or a dict of them."""
    named: list[tuple[str | None, Any]] = []
    for given in arguments:
        if isinstance(given, Mapping):
            named += [(str(name), system) for name, system in given.items()]
        elif isinstance(given, list | tuple) and not is_table(given):
            named += [(None, system) for system in given]
        else:
            named.append((None, given))
    return named


def _system(given: object, reading: Reading) -> Input | Path:
    if isinstance(given, Result):
        return require_rows(given)
    if isinstance(given, str | os.PathLike):
        return user_path(given)
    if is_table(given):
        return read_data(given, columns=reading.columns, keep_reasoning=reading.keep_reasoning)
    raise InputError(
        f"Cannot compare a {type(given).__name__}. Pass results of tg.score, the folders of runs, data files or tables."
    )
