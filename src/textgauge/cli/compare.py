"""`textgauge compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, Texts, option
from textgauge.cli.output import exit_by, print_result


@options.takes(*options.COMPARING, *options.GROUPING, "junit", "markdown", "report", *options.SCORING)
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
    prefer: Annotated[
        str | None,
        option(metavar="SPEC", help="Ask an LLM which of each pair is better: llm:base_url=URL,model=NAME."),
    ] = None,
    top: Annotated[int, Option("--top", metavar="N", help="How many of the rows that worsened most to give.")] = 5,
    format: Annotated[SummaryFormat, Option(help="json has every slice, and whole texts.")] = "table",
    **shared: Any,
) -> None:
    """Tell whether systems score worse than a base, and where.

    Exit status: 0 done or passed, 1 a gate failed, 2 could not run, 3 a gate is inconclusive.
    """
    if (references or sources) and "fields" not in options.given_on_command_line(context):
        del shared["fields"]  # Those of textgauge.toml are for data files.

    from textgauge.jobs.compare import job

    call = partial(
        job.compare,
        *systems,
        references=references,
        sources=sources,
        metrics=metrics or None,
        prefer=prefer,
        top=top,
        step_summary=options.step_summary(),
        **shared,
    )
    remedy = "" if shared["cache"] else "With --cache DIR, the rows scored so far are kept."
    exit_by(print_result(call, format, remedy).summary)
