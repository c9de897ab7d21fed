"""Tables that a Python program holds: data frames, Arrow tables, datasets, lists of dicts and dicts of lists."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from textgauge.core.errors import InputError
from textgauge.rows import limits
from textgauge.rows.column_names import field_of, listed
from textgauge.rows.logs import log_records
from textgauge.rows.origin import Origin
from textgauge.rows.records import ColumnBatch, Record, RecordTable, require_distinct_names, require_equal_lengths
from textgauge.rows.spool import InBatches
from textgauge.rows.values import BadValue

# A batch's texts are joined to be checked, and each may have a million characters.
_BATCH_ROWS = 256
_PLAIN_TYPES = {str, int, float, bool, type(None)}


def is_table(value: Any) -> bool:
    """Whether it is a data frame, an Arrow table, a Hugging Face dataset or a list of dicts."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping)
    # The type is asked, because a pandas Series gives its items as attributes.
    return "column_names" in dir(type(value)) or "columns" in dir(type(value))


def as_table(data: Any, origin: Origin) -> RecordTable:
    """The records of a table, of a dict of columns, or of any iterable of dicts."""
    if isinstance(data, Mapping) and data and is_table(data):
        splits = list(map(str, data))
        raise origin.error(f"it holds the splits {listed(splits)}. Pass one, as in data[{splits[0]!r}].")
    if isinstance(data, Mapping) or (
        is_table(data) and hasattr(data, "__len__") and not isinstance(data, list | tuple)
    ):
        return table_of_columns(_columns_of(data, origin), origin)
    if not is_sequence(data):
        raise origin.error(f"a {type(data).__name__} is not a table. Pass a path, a DataFrame or a list of dicts.")
    return RecordTable.of(list(_records_of(data, origin)))


def table_of_columns(columns: Mapping[str, Sequence[Any]], origin: Origin) -> RecordTable:
    require_equal_lengths(columns, origin)
    length = max(map(len, columns.values()), default=0)

    def batch(start: int) -> ColumnBatch:
        cells = {name: column[start : start + _BATCH_ROWS] for name, column in columns.items()}
        return ColumnBatch({name: _plain_values(some, start + 1, origin) for name, some in cells.items()}, start + 1)

    return RecordTable(list(columns), InBatches(map(batch, range(0, length, _BATCH_ROWS))))


def column_names(table: Any) -> list[Any] | None:
    """The names of a dict's or a table's columns. None for anything else."""
    names = table.keys() if hasattr(table, "keys") else getattr(table, "column_names", getattr(table, "columns", None))
    return None if names is None else list(names)


def as_column(name: str, values: Any) -> list[Any]:
    """Any library's sequence as a list, and a lone value as a list of one."""
    if isinstance(values, Set | Mapping):
        raise InputError(f"{name} is a {type(values).__name__}, whose items have no row order. Pass a list.")
    if is_table(values) and not isinstance(values, list | tuple):
        # Iterating over a table gives its column names, which would be scored as texts.
        if name == "references" and hasattr(values, "to_numpy"):
            return list(values.to_numpy())
        raise InputError(f"{name} is a whole table. Pass one of its columns.")
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    return list(values) if is_sequence(values) else [values]


def is_sequence(value: Any) -> bool:
    """Whether it holds items in order, and is not itself one text."""
    scalar = isinstance(value, str | bytes | Set | Mapping) or getattr(value, "ndim", 1) == 0
    return not scalar and (isinstance(value, Iterable) or hasattr(value, "__getitem__"))


def plain_value(value: Any, depth: int = 1) -> Any:
    """A cell with Arrow's and NumPy's wrappers taken off, its sequences as lists and its mappings as dicts."""
    if type(value) in _PLAIN_TYPES:
        return value
    if hasattr(value, "as_py"):
        return plain_value(value.as_py(), depth)
    # Further in, only the usual kinds count: an object such as a retriever's document may be iterable too.
    is_list = is_sequence(value) and (depth == 1 or isinstance(value, list | tuple | np.ndarray))
    if not is_list and not isinstance(value, Mapping):
        return value[()] if isinstance(value, np.ndarray) else value
    if depth >= limits.MAX_NESTING:
        raise BadValue(limits.TOO_DEEP)
    if is_list:
        return [plain_value(item, depth + 1) for item in value]
    return {key: plain_value(item, depth + 1) for key, item in value.items()}


def plain_record(record: Mapping[Any, Any], origin: Origin, place: str) -> dict[str, Any]:
    """A record with texts for keys, and a `plain_value` for each."""
    try:
        return {str(key): plain_value(value) for key, value in record.items()}
    except BadValue as error:
        raise origin.error(str(error), place) from None


def _plain_values(cells: Sequence[Any], first: int, origin: Origin) -> Sequence[Any]:
    if _PLAIN_TYPES.issuperset(map(type, cells)):
        return cells
    return [plain_record({"": cell}, origin, f"row {number}")[""] for number, cell in enumerate(cells, first)]


def _columns_of(table: Any, origin: Origin) -> dict[str, list[Any]]:
    names = column_names(table) or []
    require_distinct_names(map(str, names), origin)
    # A slice of a Hugging Face dataset decodes all of its columns at once.
    whole = table[:] if hasattr(table, "features") and hasattr(table, "column_names") else table
    columns = {str(name): as_column(f"the column {name!r}", whole[name]) for name in names}
    # After `set_index("id")`, the ids are no longer among a data frame's columns.
    index = getattr(table, "index", None)
    if field_of(str(getattr(index, "name", ""))) == "id" and "id" not in map(field_of, columns):
        columns["id"] = as_column("the index", index)
    return columns


def _records_of(items: Iterable[Any], origin: Origin) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        place = f"row {number}"
        if not isinstance(item, Mapping):
            raise origin.error(f"a row must be a dict, and this is a {type(item).__name__}.", place)
        record = plain_record(item, origin, place)
        logged = log_records(record, origin, place)
        yield from ((place, one) for one in ([record] if logged is None else logged))
