"""`textgauge compare`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import exit_by, printed_if_report_fails, stoppable
from textgauge.cli.options import SummaryFormat, option, pairs


@options.takes(*options.READING, *options.RUNTIME, *options.CACHE, "overwrite", "config", "quiet")
def compare(
    context: typer.Context,
    systems: Annotated[
        list[Path],
        Argument(metavar="BASE NEW...", help="Runs, data files, or text files with -r; or one run of several systems."),
    ],
    references: options.References = None,
    sources: options.Source = None,
    metrics: Annotated[
        list[str] | None,
        option("-m", "--metric", metavar="SPEC", help="Default: those of the runs, or of the gates, or bertscore."),
    ] = None,
    max_drop: Annotated[
        list[str] | None,
        option("--max-drop", metavar="SCORE=X", help="Pass only if the score is shown to worsen by at most X."),
    ] = None,
    max_flips: Annotated[
        list[str] | None,
        option(
            "--max-flips",
            metavar="SCORE=N",
            help="Fail if more than N rows went from pass to fail. SCORE@X=N passes rows from X.",
        ),
    ] = None,
    prefer: Annotated[
        str | None,
        option(
            "--prefer", metavar="SPEC", help="Ask an LLM which of each pair is better: llm:base_url=URL,model=NAME."
        ),
    ] = None,
    by: options.By = None,
    cluster: options.Cluster = None,
    unpaired: Annotated[bool, Option("--unpaired", help="The sides have different rows, as in a live test.")] = False,
    baseline: Annotated[
        str | None, option("--baseline", metavar="NAME", help="The system to compare with. Default: the first.")
    ] = None,
    rank: Annotated[bool, Option("--rank", help="Put all the systems in order, and test every pair.")] = False,
    top: Annotated[int, Option("--top", metavar="N", help="How many of the rows that worsened most to give.")] = 5,
    format: Annotated[SummaryFormat, Option(help="json has every slice, and whole texts.")] = SummaryFormat.TABLE,
    junit: options.JUnit = None,
    markdown: options.Markdown = None,
    report: Annotated[
        Path | None, option("--report", metavar="FILE", help="Write an HTML page, as `textgauge report` does.")
    ] = None,
    **_: object,
) -> None:
    """Tell whether systems score worse than a base, and where.

    Exit status: 0 done or passed, 1 a gate failed, 2 could not run, 3 a gate is inconclusive.
    """
    shared = options.shared(context)
    if (references or sources) and "columns" not in options.typed(context):
        del shared["fields"]  # Those of textgauge.toml are for data files.

    from textgauge.jobs.compare import job
    from textgauge.render import results

    with stoppable("" if shared["cache"] else "With --cache DIR, the rows scored so far are kept."):
        with printed_if_report_fails(format):
            comparison = job.compare(
                *systems,
                references=references,
                sources=sources,
                metrics=metrics or None,
                max_drop=pairs("--max-drop", max_drop),
                max_flips=pairs("--max-flips", max_flips),
                prefer=prefer,
                by=by or (),
                cluster=cluster,
                unpaired=unpaired,
                baseline=baseline,
                rank=rank,
                top=top,
                junit=junit,
                markdown=markdown,
                step_summary=options.step_summary(),
                report=report,
                **shared,
            )
        results.write(comparison, sys.stdout, format)
    exit_by(comparison.summary)
