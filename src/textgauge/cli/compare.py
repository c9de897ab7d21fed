"""`textgauge compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, Texts, option, pairs
from textgauge.cli.output import exit_by, print_result


@options.takes(*options.SCORING)
def compare(
    context: typer.Context,
    systems: Annotated[
        list[Path],
        Argument(metavar="BASE NEW...", help="Runs, data files, or text files with -r; or one run of several systems."),
    ],
    references: options.References = None,
    sources: options.Source = None,
    metrics: Annotated[
        Texts,
        option("-m", "--metric", metavar="SPEC", help="Default: those of the runs, or of the gates, or bertscore."),
    ] = None,
    max_drop: Annotated[
        Texts, option("--max-drop", metavar="SCORE=X", help="Pass only if the score is shown to worsen by at most X.")
    ] = None,
    max_flips: Annotated[
        Texts,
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
    format: Annotated[SummaryFormat, Option(help="json has every slice, and whole texts.")] = "table",
    junit: options.JUnit = None,
    markdown: options.Markdown = None,
    report: options.Report = None,
    **shared: Any,
) -> None:
    """Tell whether systems score worse than a base, and where.

    Exit status: 0 done or passed, 1 a gate failed, 2 could not run, 3 a gate is inconclusive.
    """
    if (references or sources) and "fields" not in options.typed(context):
        del shared["fields"]  # Those of textgauge.toml are for data files.

    from textgauge.jobs.compare import job

    call = partial(
        job.compare,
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
    remedy = "" if shared["cache"] else "With --cache DIR, the rows scored so far are kept."
    exit_by(print_result(call, format, remedy).summary)
