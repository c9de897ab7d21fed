"""What every format's reader gives: records, whose keys have not yet been matched with a row's fields."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from textgauge.rows.column_names import listed
from textgauge.rows.origin import Origin
from textgauge.rows.spool import InBatches, Spool, batched, rough_size
from textgauge.rows.values import json_safe

Record = tuple[str, dict[str, Any]]
"""A place in the input, such as "line 7", and the keys and values found there."""


@dataclass(frozen=True)
class RecordTable:
    """An input's records, and the names of their columns."""

    columns: Sequence[str]
    records: Iterable[Record]
    flat: bool = False
    """Whether the format has no lists, so that a list can only be stored as its text."""
    verbatim: bool = False
    """Whether textgauge wrote it. A cell such as {"answer": "Mars"} is then the text itself, and is not unwrapped."""

    @classmethod
    def of(cls, records: Iterable[Record]) -> "RecordTable":
        """The table whose columns are all the keys that these records have."""
        records = rereadable(records)
        return cls(list({name: None for _, record in records for name in record}), records)


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What a format's reader needs to know beside the file."""

    requested: Mapping[str, str] = field(default_factory=dict)
    """The user's column or dotted path for each field, which helps to find the header or the rows."""
    encoding: str | None = None
    sheet: str | None = None
    candidate_lists: bool = False
    """Whether each row has a list of candidates."""
    bare_texts: bool = False
    """Whether a row of JSON may be a text, or a list of texts, in place of an object."""
    one_pass: bool = False
    """Whether to trust the first lines of JSONL to have every key. Reading a later one may then raise `LateColumn`."""


class RecordBatch(list[Record]):
    """Consecutive records, which can be read a column at a time."""

    def keys(self) -> Iterator[str]:
        """The keys of each record in turn."""
        return chain.from_iterable(map(itemgetter(1), self))

    def column(self, name: str) -> Sequence[Any]:
        """Each record's value under this key, or None."""
        return [record.get(name) for _, record in self]

    def without(self, used: set[str]) -> list[dict[str, Any]]:
        """Each record less the `used` keys, in values that JSON can hold."""
        if used.issuperset(self.keys()):
            return [{} for _ in self]
        return [{key: json_safe(value) for key, value in record.items() if key not in used} for _, record in self]


@dataclass(frozen=True)
class ColumnBatch:
    """Like `RecordBatch`, for an input that comes in columns. It makes a dict for a row only on demand."""

    columns: Mapping[str, Sequence[Any]]
    first: int
    """The number of its first row."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[Record]:
        for number, cells in enumerate(zip(*self.columns.values(), strict=True), self.first):
            yield f"row {number}", dict(zip(self.columns, cells, strict=True))

    def column(self, name: str) -> Sequence[Any]:
        return self.columns.get(name) or [None] * len(self)

    def without(self, used: set[str]) -> list[dict[str, Any]]:
        others = {name: map(json_safe, cells) for name, cells in self.columns.items() if name not in used}
        if not others:
            return [{} for _ in range(len(self))]
        return list(map(dict, map(zip, repeat(others), zip(*others.values(), strict=True))))


Records = RecordBatch | ColumnBatch


def require_distinct_names(names: Iterable[str], origin: Origin) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise origin.error(f"there is more than one column {listed(repeated)}. Give each column its own name.")


def require_equal_lengths(columns: Mapping[str, Sequence[Any]], origin: Origin) -> None:
    if len(set(map(len, columns.values()))) > 1:
        each = ", ".join(f"{name!r} has {len(column)}" for name, column in columns.items())
        raise origin.error(f"the columns differ in length: {each}. Give each one value for every row.")


def record_batches(records: Iterable[Record]) -> Iterable[Records]:
    """The records in batches: those that their reader made, or else new ones."""
    if isinstance(records, InBatches):
        return records.batches
    return (RecordBatch(batch) for batch, _ in batched(records, _characters))


def rereadable(records: Iterable[Record]) -> Iterable[Record]:
    """The records in a form that can be read more than once."""
    if not isinstance(getattr(records, "batches", records), Iterator):
        return records
    return InBatches(Spool((RecordBatch(batch), size) for batch, size in batched(records, _characters)))


def _characters(record: Record) -> int:
    _, values = record
    return rough_size(values)
