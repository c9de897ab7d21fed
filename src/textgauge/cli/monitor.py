"""`textgauge monitor`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options
from textgauge.cli.exit_status import GATE_FAILED, stoppable
from textgauge.cli.options import SummaryFormat, option, pairs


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
    by: Annotated[list[str] | None, option("--by", metavar="COLUMN", help="Also watch each of its values.")] = None,
    metrics: Annotated[
        list[str] | None, option("-m", "--metric", metavar="SPEC", help="A metric, or drift. Default: the baseline's.")
    ] = None,
    policy: options.Policy = None,
    max_drop: Annotated[
        list[str] | None,
        option("--max-drop", metavar="SCORE=X", help="Alert only beyond X. Default: a tenth of a standard deviation."),
    ] = None,
    webhook: Annotated[
        str | None,
        option(metavar="URL", envvar="TEXTGAUGE_WEBHOOK", help="Post alerts here, as JSON."),
    ] = None,
    keep: Annotated[
        float | None,
        option(metavar="DAYS", help="Remove stored texts after so many days. Scores stay. Default: never."),
    ] = None,
    format: Annotated[SummaryFormat, Option(help="With --follow, json is one object a line.")] = SummaryFormat.TABLE,
    columns: options.Columns = None,
    keep_reasoning: options.KeepReasoning = False,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: Annotated[
        str | None, option(metavar="fp32|fast|bf16|fp16|int8", help="Default: that of the baseline.")
    ] = None,
    threads: options.Threads = None,
    cache: options.Cache = None,
    cache_limit: options.CacheLimit = None,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Alert when production logs score worse than a baseline.

    The exit status is 1 if there is an alert. With --policy, the share of rows accepted is watched too.
    """
    runtime = options.start_runtime(device, precision or "fp32", threads, lang, quiet)

    from textgauge.jobs.filter.policy import read_policy
    from textgauge.jobs.monitor.job import Monitor, Watch
    from textgauge.render.blocks import write_blocks
    from textgauge.render.monitoring import monitor_blocks
    from textgauge.render.stream_progress import ticker

    typed = options.typed(context)
    watch = Watch(
        logs=logs,
        baseline=baseline,
        store=store,
        # A team's metrics are those that the baseline was scored with, and its limits may be for others.
        metrics=metrics if metrics and "metrics" in typed else (),
        max_drop=pairs("--max-drop", max_drop),
        team_limits="max_drop" not in typed,
        policy=read_policy(policy) if policy else None,
        window=window,
        by=by or (),
        columns=pairs("--column", columns),
        keep_reasoning=keep_reasoning,
        webhook=webhook,
        keep_days=keep,
        cache=options.open_cache(cache, cache_limit),
        precision=runtime.precision if precision else None,
    )
    alerting, advance = False, ticker("New rows so far: {rows:,}.", quiet)
    with (
        stoppable("Run the same command to go on."),
        Monitor(watch, runtime, lambda text: gates.warn([] if quiet else [text]), advance) as job,
    ):
        for summary in job.passes(follow):
            if format == SummaryFormat.JSON:
                print(json.dumps(summary, indent=None if follow else 2, ensure_ascii=False))
            else:
                write_blocks(monitor_blocks(summary), sys.stdout)
                print(end="\n" * follow)
            sys.stdout.flush()
            alerting = summary["alerting"]
    if alerting:
        raise typer.Exit(GATE_FAILED)
