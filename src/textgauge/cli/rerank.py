"""`textgauge rerank`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import Format, option


@options.takes(*options.READING, *options.RUNTIME, *options.CACHE, "overwrite", "config", "quiet")
def rerank(
    context: typer.Context,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A data file whose rows hold `candidates`, a list; or -.")
    ] = None,
    candidates: Annotated[
        list[Path] | None,
        option("-c", "--candidates", metavar="FILE", help="One system's texts, one a line. Repeat it for each system."),
    ] = None,
    references: options.References = None,
    source: options.Source = None,
    metrics: options.Metrics = None,
    score: Annotated[
        str | None, option("--score", metavar="SCORE", help="Which of the metric's scores decides, as in rouge.2.")
    ] = None,
    consensus: Annotated[
        bool, Option("--consensus", help="Compare candidates with each other, even beside a reference.")
    ] = False,
    format: Annotated[
        Format | None,
        Option(help="jsonl and csv give each row; table and json summarise. Default: jsonl, or table with --out."),
    ] = None,
    out: Annotated[Path | None, option(metavar="FILE", help="Write the rows to this .jsonl or .csv file.")] = None,
    **_: object,
) -> None:
    """Choose the best of each row's candidates.

    They are compared with the row's reference, or else with each other (minimum Bayes risk). English rows that have
    only a source get the reply that is the most supported, relevant, complete and fluent.
    """
    shared, typed = options.shared(context), options.typed(context)

    from textgauge.jobs.rerank import job
    from textgauge.render import results

    # A team's columns and format are for rows with one candidate, and for their summary.
    if "columns" not in typed:
        shared["fields"] = {field: name for field, name in shared["fields"].items() if data and field != "candidate"}
    shown = format if format and "format" in typed else Format.TABLE if out else Format.JSONL
    if bool(data) == bool(candidates):
        raise job.unclear_input()
    with stoppable("" if shared["cache"] else "With --cache DIR, a stopped run keeps its work."):
        reranking = job.rerank(
            data or candidates,
            references or None,
            metrics or None,
            sources=source,
            score=score,
            consensus=consensus,
            out=out,
            **shared,
        )
        results.write(reranking, sys.stdout, shown)
