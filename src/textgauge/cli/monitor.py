"""`textgauge monitor`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, Texts, option, pairs
from textgauge.cli.output import GATE_FAILED, stoppable

if TYPE_CHECKING:
    from textgauge.analysis.monitoring import MonitorResult


@options.takes("columns", "encoding", "keep_reasoning", "lang", "device", "threads", *options.CACHE, "config", "quiet")
def monitor(
    context: typer.Context,
    logs: Annotated[
        list[Path], Argument(metavar="LOGS...", help="JSONL files, folders or quoted patterns, gzipped or not.")
    ],
    baseline: Annotated[Path, option(metavar="RUN", help="A run of rows that were good, or a data file of them.")],
    store: Annotated[Path, option(metavar="DIR", help="Where rows, scores and alerts are kept from call to call.")],
    follow: Annotated[bool, Option("--follow", help="Keep reading as the logs grow.")] = False,
    window: Annotated[
        str | None, option(metavar="ROWS|TIME", help="Rows in a window, or a time such as 15m, 1h or 1d. Default: 200.")
    ] = None,
    by: Annotated[Texts, option(metavar="COLUMN", help="Also watch each of its values.")] = None,
    metrics: Annotated[
        Texts, option("-m", "--metric", metavar="SPEC", help="A metric, or drift. Default: the baseline's.")
    ] = None,
    policy: options.Policy = None,
    max_drop: Annotated[
        Texts, option(metavar="SCORE=X", help="Alert only beyond X. Default: a tenth of a standard deviation.")
    ] = None,
    webhook: Annotated[
        str | None, option(metavar="URL", envvar="TEXTGAUGE_WEBHOOK", help="Post alerts here, as JSON.")
    ] = None,
    keep: Annotated[
        float | None,
        option(metavar="DAYS", help="Remove stored texts after so many days. Scores stay. Default: never."),
    ] = None,
    format: Annotated[SummaryFormat, Option(help="With --follow, json is one object a line.")] = "table",
    precision: Annotated[
        str | None, option(metavar="fp32|fast|bf16|fp16|int8", help="Default: that of the baseline.")
    ] = None,
    **shared: Any,
) -> None:
    """Alert when production logs score worse than a baseline.

    The exit status is 1 if there is an alert. Otherwise it is 0, even where the summary says that the rows are
    inconclusive. With --policy, the share of rows accepted is watched too.
    """
    typed = options.given_on_command_line(context)

    from textgauge.jobs.monitor import job
    from textgauge.render import results

    def show(result: "MonitorResult") -> None:
        if follow and format == "json":
            print(json.dumps(result.summary, ensure_ascii=False))
        else:
            results.write(result, sys.stdout, format)
            if follow:
                print()
        sys.stdout.flush()

    # A team's metrics, encoding and limits are for its test sets, and the logs may have other scores.
    if "encoding" not in typed:
        del shared["encoding"]
    shared["precision"] = precision
    limits = pairs("--max-drop", max_drop)
    with stoppable("Run the same command to go on."):
        result = job.monitor(
            logs,
            baseline=baseline,
            store=store,
            metrics=metrics if "metrics" in typed else None,
            policy=policy,
            window=window,
            by=by or (),
            max_drop=limits if "max_drop" in typed else None,
            default_max_drop=None if "max_drop" in typed else limits,
            webhook=webhook,
            keep=keep,
            follow=follow,
            on_result=show,
            **shared,
        )
    if result.alerting:
        raise typer.Exit(GATE_FAILED)
