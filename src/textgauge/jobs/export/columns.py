"""One flat, typed column for each of the user's. A run keeps them as JSON, and a CSV file gave them all as text."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

import pyarrow as pa

# Spreadsheets keep 15 digits. A longer number is a key of some kind, and so is one with a leading zero.
_MOST_DIGITS = 15
_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][+-]?[0-9]+)?|-?[1-9][eE][+-][0-9]+")
_MOMENT = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII)
_MOST_KEYS_TO_SPREAD = 50


def utc(text: str) -> datetime:
    """With no zone, since Power BI would drop it. A time that has none stays as it is."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


class Kind(NamedTuple):
    type: pa.DataType
    read: Callable[[Any], Any]


_TEXT = Kind(pa.string(), lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
# A column is of the first kind that holds all of its values.
_KINDS = (
    ({"yes/no"}, Kind(pa.bool_(), lambda value: str(value).lower() == "true")),
    ({"whole"}, Kind(pa.int64(), int)),
    ({"whole", "decimal"}, Kind(pa.float64(), float)),
    ({"date"}, Kind(pa.date32(), date.fromisoformat)),
    ({"date", "time"}, Kind(pa.timestamp("us"), utc)),
)


class OwnColumn(NamedTuple):
    path: tuple[str, ...]
    kind: Kind

    def value(self, columns: Mapping[str, Any]) -> Any:
        found: Any = columns
        for key in self.path:
            found = found.get(key) if found else None
        return None if found is None or found == "" else self.kind.read(found)


def own_columns(rows: Iterable[Mapping[str, Any]]) -> list[OwnColumn]:
    """From every row, so that a late value cannot break a column's type."""
    seen: defaultdict[str, _Seen] = defaultdict(_Seen)
    for columns in rows:
        for name, value in columns.items():
            seen[name].add(value)
    return [column for name, found in seen.items() for column in found.columns((name,))]


def distinct(names: Iterable[str]) -> list[str]:
    """Power BI and DuckDB take `Topic` and `topic` for one name, so the second becomes `topic_2`."""
    found: dict[str, str] = {}
    for given in names:
        name, number = given.strip() or "column", 1
        while (unique := name if number == 1 else f"{name}_{number}").casefold() in found:
            number += 1
        found[unique.casefold()] = unique
    return list(found.values())


class _Seen:
    """The sorts of value in a column, and in each key of its objects."""

    def __init__(self) -> None:
        self._sorts: set[str] = set()
        self._keys: defaultdict[str, _Seen] = defaultdict(_Seen)

    def add(self, value: Any) -> None:
        if value is None or value == "" or "text" in self._sorts:
            return
        self._sorts.add(_sort(value))
        if isinstance(value, dict):
            for key, item in value.items():
                self._keys[key].add(item)
            if len(self._keys) > _MOST_KEYS_TO_SPREAD:
                self._sorts.add("text")

    def columns(self, path: tuple[str, ...]) -> Iterator[OwnColumn]:
        if self._sorts == {"object"} and self._keys:
            for key, found in self._keys.items():
                yield from found.columns((*path, key))
        else:
            fitting = (kind for sorts, kind in _KINDS if self._sorts and self._sorts <= sorts)
            yield OwnColumn(path, next(fitting, _TEXT))


def _sort(value: Any) -> str:
    if isinstance(value, dict | list):
        return "object" if isinstance(value, dict) else "text"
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
