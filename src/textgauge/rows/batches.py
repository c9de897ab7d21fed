"""Consecutive rows as columns, so that they are checked and stored without a Python call for each."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, TypeVar

from textgauge.core.rows import Row

T = TypeVar("T")

BATCH_ROWS = 1024
BATCH_CHARACTERS = 1 << 18

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
_MEMBERS = [field.name for field in fields(Row)]


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows, as one sequence for each field of `Row`."""

    id: Sequence[str]
    candidate: Sequence[str]
    references: Sequence[tuple[str, ...]]
    question: Sequence[str | None]
    source: Sequence[str | None]
    columns: Sequence[Mapping[str, Any]]
    original: Sequence[tuple[str, ...]]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "RowBatch":
        return cls(**{name: list(map(attrgetter(name), rows)) for name in _MEMBERS})

    def take(self, places: Sequence[int]) -> "RowBatch":
        return RowBatch(**{name: list(map(getattr(self, name).__getitem__, places)) for name in _MEMBERS})

    @cached_property
    def rows(self) -> list[Row]:
        # Filling each slot for all the rows takes a third of the time of a frozen dataclass's __init__.
        rows = list(map(object.__new__, repeat(Row, len(self.id))))
        for name in _MEMBERS:
            deque(map(getattr(Row, name).__set__, rows, getattr(self, name)), maxlen=0)
        return rows


@dataclass(frozen=True)
class BatchedRows:
    """Rows from a reader that makes them a batch at a time."""

    batches: Iterable[RowBatch]

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(batch.rows for batch in self.batches)


def row_batches(rows: Iterable[Row]) -> Iterable[RowBatch]:
    if isinstance(rows, BatchedRows):
        return rows.batches
    return map(RowBatch.of, batched(rows, lambda row: row.characters + rough_size(row.columns)))


def batched(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """The items in lists of at most `BATCH_ROWS` items and about `BATCH_CHARACTERS` characters."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= BATCH_CHARACTERS or len(batch) == BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def rough_size(record: Mapping[str, Any]) -> int:
    """About how many characters its values hold."""
    return sum(map(len, map(str, record.values()))) if record else 0
