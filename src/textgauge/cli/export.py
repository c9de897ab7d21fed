"""`textgauge export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textgauge.cli import gates, options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import option, pairs
from textgauge.render.text import printable


class Format(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"


def export(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that score --out or monitor --store wrote.")],
    out: Annotated[Path, option(metavar="DIR", help="The folder for the tables. An earlier export there is replaced.")],
    format: Annotated[Format, Option(help="parquet keeps types and whole texts.")] = Format.PARQUET,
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
    from textgauge.analysis.gates import gates_for
    from textgauge.jobs.export.star_schema import star
    from textgauge.jobs.monitor.history import load_history
    from textgauge.jobs.stored_runs import open_runs, slice_run, stored_slices
    from textgauge.render.export_files import write_tables
    from textgauge.storage.monitor import is_store

    least, most = pairs("--min", minimum), pairs("--max", maximum)
    with stoppable():
        stores = {path: load_history(path) for path in runs if is_store(path)}
        results = open_runs(runs, {path: history.rows for path, history in stores.items()})
        metrics = [metric for result in results.values() for metric in result.signatures]
        limits = [*gates_for("min", least, metrics), *gates_for("max", most, metrics)]
        for result in results.values():
            slice_run(result, by or stored_slices(result))
        tables, warnings = star(results, limits, list(stores.values()))
        written = write_tables(tables, out, format, overwrite)
        warnings += [f"{out / name}: {text}" for name, file in written.items() for text in file.warnings]
        gates.warn(() if quiet else warnings)
        for name, file in written.items():
            print(printable(f"{out / name}: {file.rows:,} {'row' if file.rows == 1 else 'rows'}"))
