"""An export's tables as Parquet or CSV files, in a folder that may also hold files of the user's."""

import csv
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from textgauge.core.errors import StorageError
from textgauge.core.files import replacing
from textgauge.report.text import spreadsheet_text
from textgauge.workflows.export.star import Table

_RECORD = ".textgauge-export.json"
# Excel holds 32,767 UTF-16 units in a cell, and spills the rest of a longer text into the rows below.
_LONGEST_CELL = 32_000
_ROWS_IN_A_SHEET = 1_048_575


class Written(NamedTuple):
    rows: int
    warnings: list[str]


def write_tables(tables: Mapping[str, Table], folder: Path, format: str) -> dict[str, Written]:
    """By the file's name. No file takes the place of an earlier export's until all are whole."""
    files = {f"{name}.{format}": table for name, table in tables.items()}
    try:
        record = _read_record(folder)
        for name in files:
            record[name] = _require_ours(folder / name, record.get(name, []))
        with ExitStack() as finished:
            written = {}
            for name, table in files.items():
                temporary = finished.enter_context(replacing(folder / name))
                written[name] = (_write_csv if format == "csv" else _write_parquet)(table, temporary)
                record[name].append(_digest(temporary))
            # It lists the old files and the new, so that both are ours wherever the renaming stops.
            with replacing(folder / _RECORD) as temporary:
                temporary.write_text(json.dumps(record, indent=2), encoding="utf-8")
    except OSError as error:
        raise StorageError(
            f"Cannot write the tables to {folder}: {error.strerror or error}. Give --out a folder that may be written, "
            "and close any program that has the files open."
        ) from error
    return written


def _read_record(folder: Path) -> dict[str, list[str]]:
    """The hashes of what earlier exports wrote here. With a damaged record, no file is known to be ours."""
    try:
        return {name: list(digests) for name, digests in json.loads((folder / _RECORD).read_bytes()).items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _require_ours(path: Path, digests: list[str]) -> list[str]:
    if not path.exists():
        return []
    if path.is_file() and digests and (digest := _digest(path)) in digests:
        return [digest]
    how = "has been changed since textgauge wrote it" if digests else "was not written by textgauge export"
    raise StorageError(f"{path} {how}, so nothing was written. Move it, or give --out another folder.")


def _digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _batches(table: Table) -> Iterator[pa.RecordBatch]:
    for columns in table.batches:
        arrays = [pa.array(values, kind) for values, kind in zip(columns, table.schema.types, strict=True)]
        yield pa.record_batch(arrays, schema=table.schema)


def _write_parquet(table: Table, path: Path) -> Written:
    rows = 0
    # Snappy is the compression that every reader has.
    with path.open("wb") as file, pq.ParquetWriter(file, table.schema, compression="snappy") as writer:
        for batch in _batches(table):
            writer.write_batch(batch)
            rows += len(batch)
    return Written(rows, [])


def _write_csv(table: Table, path: Path) -> Written:
    rows = cut = 0

    def cell(value: Any) -> Any:
        nonlocal cut
        if not isinstance(value, str):
            return value
        if len(value) > _LONGEST_CELL // 2 and len(units := value.encode("utf-16-le")) > 2 * _LONGEST_CELL:
            value, cut = f"{units[: 2 * _LONGEST_CELL].decode('utf-16-le', 'ignore')}… [cut]", cut + 1
        return spreadsheet_text(value)

    # Without the byte-order mark, Excel reads UTF-8 in the machine's own code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, table.schema.names))
        for batch in _batches(table):
            writer.writerows(zip(*(map(cell, column.to_pylist()) for column in batch.columns), strict=True))
            rows += len(batch)
    warnings = [f"texts over {_LONGEST_CELL:,} characters are cut to fit a cell ({cut:,}). Parquet keeps them whole."]
    many = [f"an Excel sheet holds only {_ROWS_IN_A_SHEET:,} of its rows. Load it into the data model instead."]
    return Written(rows, warnings * bool(cut) + many * (rows > _ROWS_IN_A_SHEET))
