"""A table with the columns of a second file, matched by id."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from textgauge.core.spelling import field_option
from textgauge.rows.column_names import (
    AS_JSON,
    IMAGE_ID,
    column_value,
    field_of,
    find_column,
    leading_column,
    listed,
    make_room,
    path_steps,
)
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable
from textgauge.rows.spool import ITEM_BYTES, Spool, rough_size
from textgauge.rows.values import BadValue, as_id

_ID_NAMES = ("id", "custom_id", IMAGE_ID)


def joined(
    table: RecordTable, origin: Origin, other: RecordTable, other_origin: Origin, requested: Mapping[str, str]
) -> RecordTable:
    """Every row of `table`, in order. A column of `other` that is in the way of its own becomes `original.NAME`."""
    if not table.columns:
        return table
    key, other_key = _id_column(table, origin, requested), _id_column(other, other_origin, requested)
    added = [name for name in other.columns if name != other_key]
    chosen = {path.removeprefix(AS_JSON) for path in requested.values()} - set(table.columns)
    moved = {name: new for name, new in make_room(added, table.columns).items() if name not in chosen}
    for name, new in moved.items():
        other_origin.warn(f"{origin.name} has its own {field_of(name) or repr(name)}, so {name!r} is kept as {new!r}.")
    by_id = _RecordsById(other, other_key, other_origin)

    def records() -> Iterator[Record]:
        used = bytearray(len(by_id.kept))
        for place, record in table.records:
            if (found := by_id.find(_id(record, key, origin, place))) is None:
                origin.count(f"a row's id is not in {other_origin.name}, so it has nothing from that file.", place)
                yield place, record
                continue
            used[found.number] = True
            theirs = {moved.get(name, name): value for name, value in found.values.items() if name != other_key}
            yield place, record | theirs
        if not any(used):
            raise origin.error(
                f"no {key!r} here is among the {other_key!r} of {other_origin.name}. Join a file with these ids."
            )
        for unused in (by_id.kept[number] for number, was_used in enumerate(used) if not was_used):
            other_origin.lacks(
                f"an id has no row in {origin.name}, so it is not scored. "
                "If its request failed, add the batch's error file to the output. If it is not wanted, delete it.",
                unused.place,
            )

    columns = [*table.columns, *(moved.get(name, name) for name in added)]
    return RecordTable(columns, records(), table.flat or other.flat, table.verbatim)


class _KeptRecord(NamedTuple):
    """A record of the second file, numbered from 0."""

    number: int
    id: str
    place: str
    values: dict[str, Any]


class _RecordsById:
    """A table's records in a spool. Memory holds only the hashes of their ids, as a dataset does."""

    def __init__(self, table: RecordTable, key: str, origin: Origin) -> None:
        hashes = array("q")

        def sized() -> Iterator[tuple[_KeptRecord, int]]:
            for number, (place, record) in enumerate(table.records):
                if (name := _id(record, key, origin, place)) is None:
                    problem = f"the row has no {key!r} to be joined by. Give it one, or delete the row."
                    raise origin.error(problem, place)
                hashes.append(hash(name))
                yield _KeptRecord(number, name, place, record), rough_size(record) + ITEM_BYTES

        self.kept = Spool(sized())
        numbers = np.argsort(hashes, kind="stable")
        ordered = np.take(hashes, numbers)
        # A view gives Python's own integers, which are quicker to search one at a time.
        self._numbers, self._hashes = numbers.data, ordered.data
        for number in np.sort(numbers[1:][ordered[1:] == ordered[:-1]]):
            later = self.kept[number]
            if (first := self.find(later.id)) and first.number != number:
                problem = f"the id {later.id!r} occurs again. Keep one row for each id"
                raise origin.error(f"{problem}, with its references in a list or in several columns.", later.place)

    def find(self, name: str | None) -> _KeptRecord | None:
        """The first record with this id. Different ids may have the same hash."""
        wanted = hash(name)
        position = bisect_left(self._hashes, wanted)
        while position < len(self._hashes) and self._hashes[position] == wanted:
            if (record := self.kept[self._numbers[position]]).id == name:
                return record
            position += 1
        return None


def _id_column(table: RecordTable, origin: Origin, requested: Mapping[str, str]) -> str:
    if (path := requested.get("id")) and leading_column(path_steps(path), table.columns):
        return find_column(path, table.columns) or path
    for name in _ID_NAMES:
        if column := find_column(name, table.columns):
            return column
    raise origin.error(
        f"there is no column of ids to join by. The columns are {listed(table.columns)}. "
        f"Call one `id` or `custom_id`, or name it with {field_option('id')}."
    )


def _id(record: Mapping[str, Any], key: str, origin: Origin, place: str) -> str | None:
    try:
        text = as_id(column_value(record, key))
    except BadValue as error:
        raise origin.error(f"cannot use {key!r} as the id: {error}", place) from None
    return text.strip() if text else None
