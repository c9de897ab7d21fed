"""Read a few things of every row, such as the slice or the cluster that it belongs to."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
import xxhash

from textgauge.core.errors import InputError, choices
from textgauge.core.result import Rows
from textgauge.core.rows import Row
from textgauge.rows import column_value, find_column
from textgauge.rows.column_names import field_of
from textgauge.stats.interval import Integers
from textgauge.storage.chunks import StoredRows

NO_VALUE = "(none)"
_ROWS_AT_ONCE = 4096
_Label = TypeVar("_Label")


def label(value: object) -> str:
    """What a slice of the rows with this value is called."""
    if value is None or value == "" or value == ():
        return NO_VALUE
    return sys.intern(str(value).strip() if type(value) in (str, int) else json.dumps(value, ensure_ascii=False))


def fields(rows: Iterable[Row], names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """For each row, these members of `Row`. A stored run reads no others."""
    if isinstance(rows, StoredRows):
        return rows.fields(names)
    values = map(attrgetter(*names), rows)
    return values if len(names) > 1 else zip(values)


def field_columns(rows: Iterable[Row], names: Sequence[str]) -> Iterator[list[Any]]:
    """These members of `Row` for some thousands of rows at a time, as one list for each name."""
    if isinstance(rows, StoredRows):
        yield from rows.field_columns(names)
        return
    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS_AT_ONCE)):
        yield [list(map(attrgetter(name), some)) for name in names]


def take(rows: Rows, places: Iterable[int]) -> dict[int, Row]:
    """The rows at a few places, counted from 0."""
    wanted = set(places)
    if isinstance(rows, StoredRows) and wanted:
        return rows.take(list(wanted))
    return {place: row for place, row in enumerate(islice(rows, max(wanted, default=-1) + 1)) if place in wanted}


def labels(rows: Rows, column: str) -> Iterator[str]:
    """Each row's value of a column or a dotted path. A name such as `question` or `document` finds its field."""
    if (field := field_of(column)) and find_column(column, rows.columns) is None:
        return (label(value) for (value,) in fields(rows, [field]))
    return (label(column_value(columns, column)) for (columns,) in fields(rows, ["columns"]))


def members(labels: Sequence[_Label]) -> dict[_Label, Integers]:
    """The places of each label, in the order in which the labels first come."""
    places = defaultdict(list)
    for place, name in enumerate(labels):
        places[name].append(place)
    return {name: np.array(some, np.int64) for name, some in places.items()}


def digest(text: str) -> int:
    """A hash that is the same in every process, so that clusters are always summed in the same order."""
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 2


def no_such_column(rows: Rows, column: str, setting: str) -> InputError:
    """The error for a column in which no row has a value. `setting` is where the user named it."""
    known = [*rows.columns, "question", "source"]
    return InputError(f"No row of {rows.name} has a value of {column!r} for {setting}. {choices(column, known)}")
