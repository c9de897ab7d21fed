"""Read a few things of every row, such as the slice or the cluster that it belongs to."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import xxhash

from textgauge.core.errors import InputError, choices
from textgauge.core.result import Rows
from textgauge.core.rows import Row
from textgauge.rows import column_value, find_column
from textgauge.rows.column_names import field_of
from textgauge.stats.interval import Integers
from textgauge.storage.stored_rows import StoredRows

NO_VALUE = "(none)"
_ROWS_AT_ONCE = 4096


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
    """The same for some thousands of rows at a time, with one sequence for each name."""
    stored = isinstance(rows, StoredRows)
    remaining: Iterator[Any] = fields(rows, names) if stored else iter(rows)
    getters = [itemgetter(place) if stored else attrgetter(name) for place, name in enumerate(names)]
    while some := list(islice(remaining, _ROWS_AT_ONCE)):
        yield [list(map(getter, some)) for getter in getters]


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


def clusters(rows: Rows, column: str) -> Integers | None:
    """A number for each row's cluster, the same in every input and process. None if no row has a value.

    A row with no value stands alone.
    """
    numbers = np.fromiter((digest(value) if value != NO_VALUE else 0 for value in labels(rows, column)), np.int64)
    if not numbers.any():
        return None
    alone = np.flatnonzero(numbers == 0)
    numbers[alone] = digest(rows.name) + alone
    return numbers


def digest(text: str) -> int:
    """Unlike `hash`, it is the same in every process, so clusters are summed in the same order."""
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 2


def no_such_column(rows: Rows, column: str, flag: str) -> InputError:
    known = [*rows.columns, "question", "source"]
    return InputError(f"No row of {rows.name} has a value of {column!r} for {flag}. {choices(column, known)}")
