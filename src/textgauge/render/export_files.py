"""An export's tables as Parquet or CSV files, in a folder that may also hold files of the user's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from textgauge.core.errors import StorageError
from textgauge.core.outputs import write_outputs
from textgauge.core.spelling import option
from textgauge.render.csv_writer import write_excel_csv

_RECORD = ".textgauge-export.json"
# Excel holds 32,767 UTF-16 units in a cell, and spills the rest of a longer text into the rows below.
_LONGEST_CELL = 32_000
_ROWS_IN_A_SHEET = 1_048_575


class ExportTable(NamedTuple):
    """A table that is made a batch at a time, as it is written."""

    schema: pa.Schema
    batches: Iterable[Sequence[Any]]
    """Each has the values of every column, in the schema's order."""


class Written(NamedTuple):
    """What was written to one file."""

    rows: int
    warnings: list[str]


def write_tables(
    tables: Mapping[str, ExportTable], folder: Path, format: str, overwrite: bool = False
) -> dict[str, Written]:
    """Write each table to a file of its name. An earlier export is replaced only once every new file is complete."""
    write = _write_csv if format == "csv" else _write_parquet
    writers = {folder / f"{name}.{format}": partial(write, table) for name, table in tables.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        written = write_outputs(writers, overwrite, folder / _RECORD)
    except OSError as error:
        raise StorageError(
            f"Cannot write the tables to {folder}: {error.strerror or error}. Give {option('out')} a folder that may "
            "be written, on a disk with room, and close any program that has the files open."
        ) from error
    return {path.name: file for path, file in written.items()}


def _batches(table: ExportTable) -> Iterator[pa.RecordBatch]:
    for columns in table.batches:
        arrays = [pa.array(values, kind) for values, kind in zip(columns, table.schema.types, strict=True)]
        yield pa.record_batch(arrays, schema=table.schema)


def _write_parquet(table: ExportTable, file: IO[bytes]) -> Written:
    rows = 0
    # Snappy is the compression that every reader has.
    with pq.ParquetWriter(file, table.schema, compression="snappy") as writer:
        for batch in _batches(table):
            writer.write_batch(batch)
            rows += len(batch)
    return Written(rows, [])


def _write_csv(table: ExportTable, file: IO[bytes]) -> Written:
    rows = cut = 0

    def fitted(value: Any) -> Any:
        nonlocal cut
        if isinstance(value, str) and len(value) > _LONGEST_CELL // 2:
            units = value.encode("utf-16-le")
            if len(units) > 2 * _LONGEST_CELL:
                cut += 1
                return f"{units[: 2 * _LONGEST_CELL].decode('utf-16-le', 'ignore')}… [cut]"
        return value

    def lines() -> Iterator[Iterable[object]]:
        nonlocal rows
        yield map(fitted, table.schema.names)
        for batch in _batches(table):
            yield from zip(*(map(fitted, column.to_pylist()) for column in batch.columns), strict=True)
            rows += len(batch)

    write_excel_csv(lines(), file)
    warnings = []
    if cut:
        warnings.append(
            f"texts over {_LONGEST_CELL:,} characters are cut to fit a cell ({cut:,}). Parquet keeps them whole."
        )
    if rows > _ROWS_IN_A_SHEET:
        warnings.append(
            f"an Excel sheet holds only {_ROWS_IN_A_SHEET:,} of its rows. Load it into the data model instead."
        )
    return Written(rows, warnings)
