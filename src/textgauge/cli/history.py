"""`textgauge history`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import printed_if_report_fails, stoppable
from textgauge.cli.options import SummaryFormat, option


def history(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Stored runs, or a folder that holds them.")],
    metrics: Annotated[
        list[str] | None, option("-m", "--metric", metavar="NAME", help="A metric or score to follow. Default: all.")
    ] = None,
    format: Annotated[SummaryFormat, Option(help="json also has each change's interval.")] = SummaryFormat.TABLE,
    report: Annotated[
        Path | None, option("--report", metavar="FILE", help="Write an HTML page with trend charts.")
    ] = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Show runs in time order, and where each score really moved."""
    from textgauge.jobs import history as job
    from textgauge.render import results

    with stoppable():
        with printed_if_report_fails(format):
            found = job.history(runs, metrics=metrics or (), report=report, overwrite=overwrite)
        results.write(found, sys.stdout, format)
