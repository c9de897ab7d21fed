"""A table with the columns of a second file, matched by id."""

import pickle
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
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
from textgauge.rows.spool import no_temporary_space
from textgauge.rows.values import BadValue, as_id

_ID_NAMES = ("id", "custom_id", IMAGE_ID)


@contextmanager
def joined(
    table: RecordTable, origin: Origin, other: RecordTable, other_origin: Origin, requested: Mapping[str, str]
) -> Iterator[RecordTable]:
    """Every row of `table`, in order. A column of `other` that is in the way of its own becomes `original.NAME`."""
    if not table.columns:
        yield table
        return
    key, their_key = _id_column(table, origin, requested), _id_column(other, other_origin, requested)
    added = [name for name in other.columns if name != their_key]
    chosen = {path.removeprefix(AS_JSON) for path in requested.values()} - set(table.columns)
    moved = {name: new for name, new in make_room(added, table.columns).items() if name not in chosen}
    for name, new in moved.items():
        other_origin.warn(f"{origin.name} has its own {field_of(name) or repr(name)}, so {name!r} is kept as {new!r}.")

    def records(store: sqlite3.Connection) -> Iterator[Record]:
        matched = False
        for place, record in table.records:
            name = _id(record, key, origin, place)
            found = store.execute("SELECT record FROM rows WHERE id = ?", [name]).fetchone()
            if found is None:
                origin.count(f"a row's id is not in {other_origin.name}, so it has nothing from that file.", place)
                yield place, record
                continue
            matched = True
            store.execute("INSERT OR IGNORE INTO used VALUES (?)", [name])
            theirs = pickle.loads(found[0])
            theirs.pop(their_key, None)
            yield place, record | {moved.get(column, column): value for column, value in theirs.items()}
        if not matched:
            raise origin.error(
                f"no {key!r} here is among the {their_key!r} of {other_origin.name}. Join a file with these ids."
            )
        for (place,) in store.execute("SELECT place FROM rows WHERE id NOT IN (SELECT id FROM used) ORDER BY rowid"):
            other_origin.lacks(
                f"an id has no row in {origin.name}, so it is not scored. "
                "If its request failed, add the batch's error file to the output. If it is not wanted, delete it.",
                place,
            )

    try:
        # A database without a name is a temporary file, so memory does not grow with the second file.
        with closing(sqlite3.connect("")) as store:
            _fill(store, other, their_key, other_origin)
            columns = [*table.columns, *(moved.get(name, name) for name in added)]
            yield RecordTable(columns, records(store), table.flat or other.flat, table.verbatim)
    except sqlite3.OperationalError as error:
        raise no_temporary_space(other_origin.name, error) from error


def _fill(store: sqlite3.Connection, table: RecordTable, key: str, origin: Origin) -> None:
    store.execute("CREATE TABLE rows (id BLOB PRIMARY KEY, place BLOB, record BLOB)")
    store.execute("CREATE TABLE used (id BLOB PRIMARY KEY)")
    for place, record in table.records:
        if (name := _id(record, key, origin, place)) is None:
            raise origin.error(f"the row has no {key!r} to be joined by. Give it one, or delete the row.", place)
        try:
            store.execute("INSERT INTO rows VALUES (?, ?, ?)", [name, place, pickle.dumps(record)])
        except sqlite3.IntegrityError:
            problem = f"the id {name.decode(errors='replace')!r} occurs again. Keep one row for each id"
            raise origin.error(f"{problem}, with its references in a list or in several columns.", place) from None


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


def _id(record: Mapping[str, Any], key: str, origin: Origin, place: str) -> bytes | None:
    try:
        text = as_id(column_value(record, key))
    except BadValue as error:
        raise origin.error(f"cannot use {key!r} as the id: {error}", place) from None
    return text.strip().encode(errors="surrogatepass") if text else None
