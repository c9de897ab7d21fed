"""`textgauge compare`."""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import SummaryFormat, option, pairs


def compare(
    context: typer.Context,
    systems: Annotated[
        list[Path],
        Argument(metavar="BASE NEW...", help="Runs, data files, or text files with -r; or one run of several systems."),
    ],
    references: options.References = None,
    source: options.Source = None,
    metrics: Annotated[
        list[str] | None,
        option("-m", "--metric", metavar="SPEC", help="Default: those of the runs, or of the gates, or bertscore."),
    ] = None,
    max_drop: Annotated[
        list[str] | None,
        option("--max-drop", metavar="SCORE=X", help="Pass only if the score is shown to worsen by at most X."),
    ] = None,
    prefer: Annotated[
        str | None,
        option(
            "--prefer", metavar="SPEC", help="Ask an LLM which of each pair is better: llm:base_url=URL,model=NAME."
        ),
    ] = None,
    by: options.By = None,
    cluster: gates.Cluster = None,
    unpaired: Annotated[bool, Option("--unpaired", help="The sides have different rows, as in a live test.")] = False,
    baseline: Annotated[
        str | None, option("--baseline", metavar="NAME", help="The system to compare with. Default: the first.")
    ] = None,
    rank: Annotated[bool, Option("--rank", help="Put all the systems in order, and test every pair.")] = False,
    top: Annotated[int, Option("--top", metavar="N", help="How many of the rows that worsened most to give.")] = 5,
    format: Annotated[SummaryFormat, Option(help="json has every slice, and whole texts.")] = SummaryFormat.TABLE,
    junit: gates.JUnit = None,
    markdown: gates.Markdown = None,
    report: Annotated[
        Path | None, option("--report", metavar="FILE", help="Write an HTML page, as `textgauge report` does.")
    ] = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    keep_reasoning: options.KeepReasoning = False,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: options.Arithmetic = "fp32",
    threads: options.Threads = None,
    cache: options.Cache = None,
    cache_limit: options.CacheLimit = None,
    overwrite: options.Overwrite = False,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Tell whether systems score worse than a base, and where.

    Exit status: 0 done or passed, 1 a gate failed, 2 could not run, 3 a gate is inconclusive.
    """
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.core.metric import Metric
    from textgauge.core.scored import Scored
    from textgauge.jobs.compare import job
    from textgauge.jobs.compare.inputs import Reading, open_inputs
    from textgauge.jobs.compare.preference import Preferrer
    from textgauge.jobs.score.evaluation import evaluate
    from textgauge.metrics.registry import as_metrics
    from textgauge.render.blocks import write_blocks
    from textgauge.render.comparison import comparison_blocks
    from textgauge.render.gates import gate_blocks
    from textgauge.render.pages.comparison import comparison_page
    from textgauge.render.pages.page import require_place, write_page
    from textgauge.render.progress import ProgressDisplay
    from textgauge.rows import Dataset
    from textgauge.storage.run import stored_manifest
    from textgauge.storage.stored_rows import StoredRows

    chosen, limits = as_metrics(metrics or ()), pairs("--max-drop", max_drop)
    reports = gates.Reports(junit, markdown, gated=bool(limits), flags="--max-drop SCORE=X", overwrite=overwrite)
    if report:
        require_place(report)
    outputs.check(context, "junit", "markdown", "report")
    named = columns if "columns" in options.typed(context) or not (references or source) else None
    reading = Reading(
        references=references or (),
        source=source,
        columns=pairs("--column", named),
        encoding=encoding,
        sheet=sheet,
        keep_reasoning=keep_reasoning,
    )
    kept = options.open_cache(cache, cache_limit)
    progress = None if quiet else partial(ProgressDisplay, warnings=False)
    preferrer = Preferrer(prefer, runtime, kept, progress) if prefer else None

    def score(data: Dataset, metrics: Sequence[Metric]) -> Scored:
        # Only a stored run keeps the spans that a page shades.
        out = Path(mkdtemp(dir=scratch)) if scratch else None
        with progress(len(data), data.characters) if progress else nullcontext() as observer:
            result = evaluate(data, metrics, runtime, out=out, cache=kept, observer=observer)
        if out:
            result.rows = StoredRows(out, stored_manifest(out))
        return result

    with (
        stoppable("" if cache else "With --cache DIR, the rows scored so far are kept."),
        TemporaryDirectory(prefix="textgauge-") if report else nullcontext() as scratch,
    ):
        compared = job.compare(
            open_inputs(systems, reading),
            score,
            metrics=chosen,
            max_drop=limits,
            by=by or (),
            cluster=cluster,
            unpaired=unpaired,
            baseline=baseline,
            top=top,
            rank=rank,
            prefer=preferrer,
            keep_reasoning=keep_reasoning,
        )
        summary = compared.summary
        gates.warn(() if quiet else summary["warnings"])
        try:
            reports.write("compare", summary, comparison_blocks(summary))
            if report:
                write_page(comparison_page(compared), report, overwrite)
        finally:
            # A full disk must not lose the figures, nor a closed pipe the reports.
            if format == SummaryFormat.JSON:
                print(json.dumps(summary, indent=2, ensure_ascii=False))
            else:
                write_blocks([*comparison_blocks(summary), *gate_blocks(summary)], sys.stdout)
    gates.exit_by(summary)
