"""Give each of the user's columns a type. A run keeps them as JSON, and a CSV file gave them all as text."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa

# Spreadsheets keep 15 digits. A longer number is a key of some kind, and so is one with a leading zero.
_MOST_DIGITS = 15
_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][+-]?[0-9]+)?|-?[1-9][eE][+-][0-9]+")
_MOMENT = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII)
_MOST_KEYS_TO_SPREAD = 50


def utc(text: str) -> datetime:
    """The time in UTC, without its zone, which Power BI would drop. A time that has no zone stays as it is."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


class ColumnType(NamedTuple):
    """A type of column, and the function that gives a stored value that type."""

    arrow: pa.DataType
    read: Callable[[Any], Any]


_TEXT = ColumnType(
    pa.string(), lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
)
# A column is of the first type that holds all of its values.
_TYPES = (
    ({"yes/no"}, ColumnType(pa.bool_(), lambda value: str(value).lower() == "true")),
    ({"whole"}, ColumnType(pa.int64(), int)),
    ({"whole", "decimal"}, ColumnType(pa.float64(), float)),
    ({"date"}, ColumnType(pa.date32(), date.fromisoformat)),
    ({"date", "time"}, ColumnType(pa.timestamp("us"), utc)),
)


class UserColumn(NamedTuple):
    """One of the user's columns, or one key of the objects in it."""

    path: tuple[str, ...]
    column_type: ColumnType

    def value(self, columns: Mapping[str, Any]) -> Any:
        found: Any = columns
        for key in self.path:
            found = found.get(key) if found else None
        return None if found is None or found == "" else self.column_type.read(found)


def user_columns(rows: Iterable[Mapping[str, Any]]) -> list[UserColumn]:
    """The columns and their types, from every row, so that a late value cannot break a type."""
    seen: defaultdict[str, _ValueKinds] = defaultdict(_ValueKinds)
    for columns in rows:
        for name, value in columns.items():
            seen[name].add(value)
    return [column for name, found in seen.items() for column in found.columns((name,))]


def distinct(names: Iterable[str]) -> list[str]:
    """The names, made to differ. Power BI and DuckDB take `Topic` and `topic` for one, so the second is `topic_2`."""
    found: dict[str, str] = {}
    for given in names:
        unique = name = given.strip() or "column"
        numbers = count(2)
        while unique.casefold() in found:
            unique = f"{name}_{next(numbers)}"
        found[unique.casefold()] = unique
    return list(found.values())


class _ValueKinds:
    """The kinds of value in a column, and in each key of its objects."""

    def __init__(self) -> None:
        self._kinds: set[str] = set()
        self._keys: defaultdict[str, _ValueKinds] = defaultdict(_ValueKinds)

    def add(self, value: Any) -> None:
        if value is None or value == "" or "text" in self._kinds:
            return
        self._kinds.add(_kind_of(value))
        if isinstance(value, dict):
            for key, item in value.items():
                self._keys[key].add(item)
            if len(self._keys) > _MOST_KEYS_TO_SPREAD:
                self._kinds.add("text")

    def columns(self, path: tuple[str, ...]) -> Iterator[UserColumn]:
        if self._kinds == {"object"} and self._keys:
            for key, found in self._keys.items():
                yield from found.columns((*path, key))
        else:
            fitting = (found for kinds, found in _TYPES if self._kinds and self._kinds <= kinds)
            yield UserColumn(path, next(fitting, _TEXT))


def _kind_of(value: Any) -> str:
    if isinstance(value, dict):
        return "object"
    text = str(value)
    if text.lower() in ("true", "false"):
        return "yes/no"
    if _WHOLE.fullmatch(text):
        return "whole" if len(text.lstrip("-")) <= _MOST_DIGITS else "text"
    if _DECIMAL.fullmatch(text):
        return "decimal" if math.isfinite(float(text)) else "text"
    if moment := _MOMENT.fullmatch(text):
        try:
            utc(text)
        except ValueError:
            return "text"
        return "time" if moment[1] else "date"
    return "text"
