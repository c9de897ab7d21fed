"""`tg.export`: write stored runs as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from textgauge.analysis.gates import Limits, gates_for
from textgauge.core.errors import SettingsError, choices
from textgauge.core.files import user_path
from textgauge.core.printable import printable_line
from textgauge.jobs.export.star_schema import star_tables
from textgauge.jobs.monitor.history import load_history
from textgauge.jobs.options import AnyPath, listed, warn
from textgauge.jobs.stored_runs import open_runs, run_paths, slice_run, stored_slices
from textgauge.render.export_files import write_tables
from textgauge.render.wording import counted
from textgauge.storage.monitor import is_store

TableFormat = Literal["parquet", "csv"]


@dataclass(frozen=True, repr=False)
class Export:
    """The files that an export wrote."""

    files: Mapping[Path, int]
    """How many rows each has."""
    warnings: Sequence[str]

    def __repr__(self) -> str:
        lines = (f"{path}: {counted(rows)}" for path, rows in self.files.items())
        return "\n".join(map(printable_line, lines))


def export(
    *runs: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    format: TableFormat = "parquet",
    by: str | Sequence[str] = (),
    min: Limits | None = None,
    max: Limits | None = None,
    overwrite: bool = False,
) -> Export:
    """Write stored runs as tables for Power BI, Excel or DuckDB.

    Args:
        runs: The folders of runs, or of monitors' stores.
        out: The folder for the tables. An earlier export there is replaced.
        format: `parquet` keeps types and whole texts, and `csv` opens in a spreadsheet.
        by: Columns to slice by. By default, those that each run was sliced by.
        min: A row has passed if each named score is at least this.
        max: A row has passed if each named score is at most this.
        overwrite: Also replace files that textgauge did not write, or that were changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    if format not in get_args(TableFormat):
        raise SettingsError(f"There is no format {format!r}. {choices(str(format), get_args(TableFormat))}")
    paths, folder = run_paths(runs), user_path(out)
    stores = {path: load_history(path) for path in paths if is_store(path)}
    results = open_runs(paths, {path: history.rows for path, history in stores.items()})
    metrics = [metric for result in results.values() for metric in result.signatures]
    limits = [*gates_for("min", min or {}, metrics), *gates_for("max", max or {}, metrics)]
    for result in results.values():
        slice_run(result, listed(by) or stored_slices(result))
    tables, warnings = star_tables(results, limits, list(stores.values()))
    written = {folder / name: file for name, file in write_tables(tables, folder, format, overwrite).items()}
    warnings += [f"{path}: {text}" for path, file in written.items() for text in file.warnings]
    warn(warnings)
    return Export({path: file.rows for path, file in written.items()}, warnings)
