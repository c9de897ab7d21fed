"""`textgauge export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import option, pairs


class ExportFormat(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"


def export(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that score --out or monitor --store wrote.")],
    out: Annotated[Path, option(metavar="DIR", help="The folder for the tables. An earlier export there is replaced.")],
    format: Annotated[ExportFormat, Option(help="parquet keeps types and whole texts.")] = ExportFormat.PARQUET,
    by: options.By = None,
    minimum: Annotated[
        list[str] | None, option("--min", metavar="SCORE=X", help="A row has passed if its score is at least X.")
    ] = None,
    maximum: Annotated[
        list[str] | None, option("--max", metavar="SCORE=X", help="A row has passed if its score is at most X.")
    ] = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Write stored runs as tables for Power BI, Excel or DuckDB."""
    from textgauge.jobs.export import job

    least, most = pairs("--min", minimum), pairs("--max", maximum)
    with stoppable():
        print(job.export(runs, out=out, format=format.value, by=by or (), min=least, max=most, overwrite=overwrite))
