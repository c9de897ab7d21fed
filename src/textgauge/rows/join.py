"""A table with the columns of a second file, matched by id."""

from collections.abc import Iterator, Mapping
from typing import Any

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
    kept, indexes = _by_id(other, other_key, other_origin)

    def records() -> Iterator[Record]:
        used = bytearray(len(kept))
        for place, record in table.records:
            if (index := indexes.get(_id(record, key, origin, place))) is None:
                origin.count(f"a row's id is not in {other_origin.name}, so it has nothing from that file.", place)
                yield place, record
                continue
            used[index] = True
            _, found = kept[index]
            yield place, record | {moved.get(name, name): value for name, value in found.items() if name != other_key}
        if not any(used):
            raise origin.error(
                f"no {key!r} here is among the {other_key!r} of {other_origin.name}. Join a file with these ids."
            )
        for place, _ in (kept[index] for index, was_used in enumerate(used) if not was_used):
            other_origin.lacks(
                f"an id has no row in {origin.name}, so it is not scored. "
                "If its request failed, add the batch's error file to the output. If it is not wanted, delete it.",
                place,
            )

    columns = [*table.columns, *(moved.get(name, name) for name in added)]
    return RecordTable(columns, records(), table.flat or other.flat, table.verbatim)


def _by_id(table: RecordTable, key: str, origin: Origin) -> tuple[Spool[Record], dict[str | None, int]]:
    """The table's records, and the index among them of each id."""
    indexes: dict[str | None, int] = {}

    def sized() -> Iterator[tuple[Record, int]]:
        for index, (place, record) in enumerate(table.records):
            if (name := _id(record, key, origin, place)) is None:
                raise origin.error(f"the row has no {key!r} to be joined by. Give it one, or delete the row.", place)
            if indexes.setdefault(name, index) != index:
                problem = f"the id {name!r} occurs again. Keep one row for each id"
                raise origin.error(f"{problem}, with its references in a list or in several columns.", place)
            yield (place, record), rough_size(record) + ITEM_BYTES

    return Spool(sized()), indexes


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
