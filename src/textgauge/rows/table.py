"""What every reader gives: records, whose keys have not yet been matched with a row's fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from textgauge.rows.batches import batched, rough_size
from textgauge.rows.spool import ITEM_BYTES, Spool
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


class RecordBatch(list[Record]):
    """Consecutive records, which can be read a column at a time."""

    def keys(self) -> Iterator[str]:
        """The keys of each record in turn."""
        return chain.from_iterable(map(itemgetter(1), self))

    def column(self, name: str) -> Sequence[Any]:
        return [record.get(name) for _, record in self]

    def without(self, used: set[str]) -> list[dict[str, Any]]:
        """Each record's other values, as JSON can hold them."""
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


@dataclass(frozen=True)
class BatchedRecords:
    """Records from a reader that gives them a batch at a time."""

    batches: Iterable[Records]

    def __iter__(self) -> Iterator[Record]:
        return chain.from_iterable(self.batches)


def record_batches(records: Iterable[Record]) -> Iterable[Records]:
    if isinstance(records, BatchedRecords):
        return records.batches
    return map(RecordBatch, batched(records, _size))


def spooled(sized_batches: Iterable[tuple[RecordBatch, int]]) -> BatchedRecords:
    """Records that can be read again. Each batch comes with about how many characters it holds."""
    return BatchedRecords(Spool((batch, size + ITEM_BYTES * len(batch)) for batch, size in sized_batches))


def rereadable(records: Iterable[Record]) -> Iterable[Record]:
    """The records in a form that can be read more than once."""
    if not isinstance(getattr(records, "batches", records), Iterator):
        return records
    return spooled((RecordBatch(batch), sum(map(_size, batch))) for batch in batched(records, _size))


def _size(record: Record) -> int:
    return rough_size(record[1])
