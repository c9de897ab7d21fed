"""`textgauge rerank`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import Format, Paths, option
from textgauge.cli.output import print_result


@options.takes(*options.SCORING)
def rerank(
    context: typer.Context,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A data file whose rows hold `candidates`, a list; or -.")
    ] = None,
    candidates: Annotated[
        Paths,
        option("-c", "--candidates", metavar="FILE", help="One system's texts, one a line. Repeat it for each system."),
    ] = None,
    references: options.References = None,
    source: options.Source = None,
    metrics: options.Metrics = None,
    score: Annotated[
        str | None, option(metavar="SCORE", help="Which of the metric's scores decides, as in rouge.2.")
    ] = None,
    consensus: Annotated[
        bool, Option("--consensus", help="Compare candidates with each other, even beside a reference.")
    ] = False,
    format: Annotated[
        Format | None,
        Option(help="jsonl and csv give each row; table and json summarise. Default: jsonl, or table with --out."),
    ] = None,
    out: Annotated[Path | None, option(metavar="FILE", help="Write the rows to this .jsonl or .csv file.")] = None,
    **shared: Any,
) -> None:
    """Choose the best of each row's candidates.

    They are compared with the row's reference, or else with each other (minimum Bayes risk). English rows that have
    only a source get the reply that is the most supported, relevant, complete and fluent.
    """
    typed = options.given_on_command_line(context)

    from textgauge.jobs.rerank import job

    # A team's columns and format are for rows with one candidate, and for their summary.
    if "fields" not in typed:
        shared["fields"] = {field: name for field, name in shared["fields"].items() if data and field != "candidate"}
    if format is None or "format" not in typed:
        format = "table" if out else "jsonl"
    if bool(data) == bool(candidates):
        raise job.unclear_input()
    call = partial(
        job.rerank,
        data or candidates,
        references or None,
        metrics or None,
        sources=source,
        score=score,
        consensus=consensus,
        out=out,
        **shared,
    )
    print_result(call, format, "" if shared["cache"] else "With --cache DIR, a stopped run keeps its work.")
