"""`textgauge filter`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, option
from textgauge.cli.output import stoppable


@options.takes(*options.SCORING)
def filter(
    data: Annotated[Path, Argument(metavar="DATA", help="A data file of any format that `score` reads, or -.")],
    policy: options.RequiredPolicy,
    out: Annotated[Path, option(metavar="FILE", help="For the accepted rows, as JSON Lines; or -.")],
    rejected: Annotated[Path, option(metavar="FILE", help="For all other rows, each with its reason.")],
    format: Annotated[SummaryFormat, Option(help="The summary's form.")] = "table",
    **shared: Any,
) -> None:
    """Keep the rows that a policy accepts, and set the rest aside."""

    from textgauge.jobs.filter import job
    from textgauge.render import results

    with stoppable("Run the same command to resume."):
        result = job.filter(data, policy, out=out, rejected=rejected, **shared)
        rows_on_stdout = job.is_stdout(out) or job.is_stdout(rejected)
        results.write(result, sys.stderr if rows_on_stdout else sys.stdout, format)
