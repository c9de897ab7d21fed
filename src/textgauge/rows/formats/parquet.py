"""Parquet files, a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from textgauge.core.errors import TextgaugeError
from textgauge.rows import limits
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable, require_distinct_names
from textgauge.rows.values import is_too_deep

# A text that is stored once is unpacked for every row of a batch, before any limit can be checked.
_BATCH_ROWS = 32
_MAX_BYTES_PER_CHARACTER = 4


def read_parquet(file: IO[bytes], origin: Origin) -> RecordTable:
    import pyarrow.parquet as pq

    with _explained(origin):
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        names = parquet.schema_arrow.names
    require_distinct_names(names, origin)
    # pandas stores an unnamed index as a column of its own.
    names = [name for name in names if not name.startswith("__index_level_")]
    return RecordTable(names, _records(parquet, names, origin))


def _records(parquet: Any, names: list[str], origin: Origin) -> Iterator[Record]:
    number = 0
    with _explained(origin):
        _refuse_oversized_groups(parquet.metadata, origin)
        nested = any(column.type.num_fields for column in parquet.schema_arrow)
        for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
            # Large rows are copied one at a time, so that the first that is too long stops the rest.
            large = batch.nbytes > limits.MAX_ROW_CHARACTERS
            parts = [batch.slice(index, 1) for index in range(len(batch))] if large else [batch]
            for record in (record for part in parts for record in part.select(names).to_pylist()):
                number += 1
                if nested and is_too_deep(record):
                    raise origin.error(limits.TOO_DEEP, f"row {number}")
                yield f"row {number}", record


def _refuse_oversized_groups(metadata: Any, origin: Origin) -> None:
    """The footer gives unpacked sizes, so a row far beyond the limit can be refused without being unpacked."""
    first = 1
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        if group.total_byte_size > group.num_rows * limits.MAX_ROW_CHARACTERS * _MAX_BYTES_PER_CHARACTER > 0:
            raise origin.error(limits.ROW_TOO_LONG, f"rows {first} to {first + group.num_rows - 1}")
        first += group.num_rows


@contextmanager
def _explained(origin: Origin) -> Iterator[None]:
    """Turn Arrow's errors into one that names the file."""
    import pyarrow as pa

    try:
        yield
    except (TextgaugeError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise origin.error(f"the Parquet data is cut short or damaged ({cause}). Copy or export it again.") from None
