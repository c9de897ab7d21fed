"""`textgauge filter`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import SummaryFormat, option, pairs


def filter(
    context: typer.Context,
    data: Annotated[Path, Argument(metavar="DATA", help="A data file of any format that `score` reads, or -.")],
    policy: options.RequiredPolicy,
    out: Annotated[Path, option(metavar="FILE", help="For the accepted rows, as JSON Lines; or -.")],
    rejected: Annotated[Path, option(metavar="FILE", help="For all other rows, each with its reason.")],
    format: Annotated[SummaryFormat, Option(help="The summary's form.")] = SummaryFormat.TABLE,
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
    """Keep the rows that a policy accepts, and set the rest aside."""
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.jobs.filter.job import filter_rows, require_json_lines
    from textgauge.jobs.filter.policy import read_policy
    from textgauge.render.blocks import write_blocks
    from textgauge.render.filtering import cascade_blocks
    from textgauge.render.stream_progress import ticker
    from textgauge.rows.stream_records import EntryStream
    from textgauge.storage.filter_output import STDOUT

    # Under its other name too, standard output is not a file to cut back, and must not get the summary.
    out, rejected = (STDOUT if path == Path("/dev/stdout") else path for path in (out, rejected))
    require_json_lines(out, rejected)
    outputs.require_apart(context, "out", "rejected")
    with stoppable("Run the same command to resume."):
        summary = filter_rows(
            EntryStream(data, pairs("--column", columns), encoding, sheet, keep_reasoning=keep_reasoning),
            read_policy(policy),
            runtime,
            out,
            rejected,
            overwrite=overwrite,
            cache=options.open_cache(cache, cache_limit),
            tell=lambda message: gates.warn(() if quiet else [message]),
            advance=ticker("Decided {rows:,} rows, and kept {accept:,}.", quiet),
        )
        file = sys.stderr if STDOUT in (out, rejected) else sys.stdout
        if format == SummaryFormat.JSON:
            print(json.dumps(summary, indent=2, ensure_ascii=False), file=file)
        else:
            write_blocks(cascade_blocks(summary), file)
