"""Rows that have been read and checked, ready to be iterated any number of times."""

import json
import random
import re
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from textgauge.core.reasoning import may_hold_reasoning
from textgauge.core.rows import SYSTEM_COLUMN, JoinedPassages, Row
from textgauge.rows import limits
from textgauge.rows.origin import Origin
from textgauge.rows.spool import ITEM_BYTES, MEMORY_BYTES, InBatches, Spool, batched, rough_size

IDS_REPEAT = "ids repeat"
REPAIRED = "half of a character (a lone surrogate) was replaced with U+FFFD, here and wherever else it occurs."

IN_MEMORY_ROOM = 64 << 20
"""The bytes of rows to keep in memory where the caller already holds their texts, so that they cost little."""

_LONGEST_ESCAPE = len("\\u0000")
_SURROGATE = re.compile("[\ud800-\udfff]")

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
_MEMBERS = [field.name for field in fields(Row)]


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows as one sequence for each field, so that they are checked and stored without a call for each."""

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

    def identities(self) -> Iterator[int]:
        """A hash of each row's id and system, which together should name one row."""
        if any(self.columns):
            return map(hash, zip(self.id, [str(one.get(SYSTEM_COLUMN)) for one in self.columns], strict=True))
        return map(hash, zip(self.id, repeat(str(None))))

    @cached_property
    def rows(self) -> list[Row]:
        # Filling each slot for all the rows takes a third of the time of a frozen dataclass's __init__.
        rows = list(map(object.__new__, repeat(Row, len(self.id))))
        for name in _MEMBERS:
            deque(map(getattr(Row, name).__set__, rows, getattr(self, name)), maxlen=0)
        return rows

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)


def row_batches(rows: Iterable[Row]) -> Iterable[RowBatch]:
    """The rows in batches: those that their reader made, or else new ones."""
    if isinstance(rows, InBatches):
        return rows.batches
    return (RowBatch.of(batch) for batch, _ in batched(rows, row_size))


def row_size(row: Row) -> int:
    """About how many characters a row holds, its other columns included."""
    return row.characters + rough_size(row.columns)


class Dataset:
    """An input that was read once, to its end, so that a bad row fails before any model loads."""

    name: str
    """What messages call the input."""
    characters: int
    """The sum of the rows' `characters`."""
    fields: frozenset[str]
    """Which of "references", "question" and "source" at least one row has."""
    columns: tuple[str, ...]
    """The names of the other columns, in the order first seen."""
    systems: tuple[str, ...]
    """The systems' names, where several candidate files were given."""
    warnings: tuple[str, ...]
    """What was assumed while reading, each said once."""
    missing: tuple[str, ...] = ()
    """The warnings that report absent rows. A gate cannot have checked those rows."""
    _spool: Iterable[RowBatch] = ()
    """Empty in a subclass that makes its rows as they are wanted."""

    def __init__(
        self,
        rows: Iterable[Row],
        origin: Origin,
        *,
        systems: Sequence[str] = (),
        parts: Sequence[Origin] = (),
        room: int = MEMORY_BYTES,
        unique_ids: bool = True,
    ) -> None:
        """Read `rows` to the end. `parts` are their files, if several. `room` is how many bytes stay in memory.

        With `unique_ids`, an id that repeats is worth a warning.
        """
        inventory = _Inventory(origin)
        self._spool = Spool(map(inventory.add, row_batches(rows)), room)
        self._length = len(inventory.keys)
        if not self._length:
            raise origin.error(f"there are no rows. Give at least one text to score.{origin.assumed()}")
        if unique_ids and (place := inventory.first_repeat()) is not None:
            repeated = self._take([place])[0].id
            origin.warn(f"{IDS_REPEAT}, such as {repeated!r}. Every row is kept, but an id no longer names one row.")
        self.name = origin.name
        self.sizes = np.concatenate(inventory.sizes)
        self.characters = int(self.sizes.sum())
        self.fields = frozenset(inventory.fields)
        self.columns = tuple(inventory.columns)
        self.systems = tuple(systems)
        self.warnings = tuple(dict.fromkeys(text for part in (*parts, origin) for text in part.warnings.values()))
        self.missing = tuple(part.warnings[cause] for part in (*parts, origin) for cause in sorted(part.missing))

    @classmethod
    def from_rows(cls, rows: Iterable[Row], name: str, *, keep_reasoning: bool = False) -> "Dataset":
        """A dataset of finished rows, such as those of a stored run."""
        return cls(rows, Origin(name, keep_reasoning=keep_reasoning))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(self._spool)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rows' ids, texts and other columns, whatever the path, encoding and line endings."""
        digest = xxhash.xxh3_128()
        for row in self:
            digest.update(_as_json(row).encode())
        return digest.hexdigest()

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Each row's `characters`. Reading an input fills this in."""
        return np.fromiter((row.characters for row in self), np.int64)

    def random_rows(self, count: int) -> list[Row]:
        """A sample of up to `count` rows, in order. It is the same on every call."""
        return self._take(sorted(random.Random(0).sample(range(len(self)), min(count, len(self)))))

    def batches(self) -> Iterable[RowBatch]:
        return self._spool or row_batches(self)

    def _take(self, places: Sequence[int]) -> list[Row]:
        taken: list[Row] = []
        start = 0
        for batch in self.batches():
            here = places[len(taken) : bisect_left(places, start + len(batch.id))]
            taken += batch.take([place - start for place in here]).rows
            start += len(batch.id)
        return taken

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self)} rows>"


class _Inventory:
    """Checks rows on their way into the spool, and notes their sizes, fields, columns and ids."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.sizes: list[NDArray[np.int64]] = []
        self.fields: set[str] = set()
        self.columns: dict[str, object] = {}
        # Hashes cost 8 bytes a row, where a set of the ids would cost about 100.
        self.keys = array("q")

    def add(self, batch: RowBatch) -> tuple[RowBatch, int]:
        """Count the rows, and return them as they are to be scored, with their rough size in bytes."""
        has_columns = any(batch.columns)
        scored = "".join(chain(batch.candidate, chain.from_iterable(batch.references)))
        others = "".join(filter(None, chain(batch.id, batch.question, batch.source)))
        texts = scored, others, compact_json(batch.columns) if has_columns else ""
        size = sum(map(len, texts))
        # Most batches need nothing done to any of their rows.
        may_be_long = size * _LONGEST_ESCAPE > limits.MAX_ROW_CHARACTERS
        if may_be_long or may_hold_reasoning(scored) or any(batch.original) or any(map(_has_surrogate, texts)):
            batch = RowBatch.of([self._checked(row, n) for n, row in enumerate(batch.rows, len(self.keys) + 1)])
            size += sum(map(len, chain.from_iterable(batch.original)))

        count = len(batch.id)
        if has_columns:
            self.columns.update(dict.fromkeys(chain.from_iterable(batch.columns)))
        self.keys.extend(batch.identities())
        sizes = _lengths(batch.candidate, count) + _lengths(map("".join, batch.references), count)
        if any(batch.references):
            self.fields.add("references")
        for field, column in (("question", batch.question), ("source", batch.source)):
            if column.count(None) < count:
                self.fields.add(field)
                sizes += _lengths((text or "" for text in column), count)
        self.sizes.append(sizes)
        return batch, size + ITEM_BYTES * count

    def _checked(self, row: Row, number: int) -> Row:
        row = self.origin.to_score(row)
        if len(text := _as_json(row)) > limits.MAX_ROW_CHARACTERS:
            raise self.origin.error(limits.ROW_TOO_LONG, f"row {number}")
        if not _has_surrogate(text):
            return row
        self.origin.warn(REPAIRED, f"row {number}")
        return repaired_row(row)

    def first_repeat(self) -> int | None:
        """The index of the first row whose id an earlier row of the same system has."""
        _, firsts = np.unique(self.keys, return_index=True)
        if len(firsts) == len(self.keys):
            return None
        return int(np.setdiff1d(np.arange(len(self.keys)), firsts, assume_unique=True)[0])


def repaired_row(row: Row) -> Row:
    """The row with `repaired` texts, in its other columns too."""
    if not _has_surrogate(text := _as_json(row)):
        return row
    key, candidate, references, question, source, columns, *original = json.loads(repaired(text))
    if isinstance(row.source, JoinedPassages):
        source = JoinedPassages.restored(source, row.source.lengths)
    texts = {"id": key, "candidate": candidate, "question": question, "source": source}
    return replace(row, **texts, references=tuple(references), columns=columns, original=tuple(original))


def repaired(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which tokenizers refuse."""
    return _SURROGATE.sub("\ufffd", text)


def _has_surrogate(text: str) -> bool:
    if not text.isascii():
        try:
            text.encode()  # This is several times as quick as a search.
        except UnicodeEncodeError:
            return True
    return False


def _as_json(row: Row) -> str:
    """The row as JSON. Stored runs are resumed by the hash of this form, so it must not change."""
    texts = row.id, row.candidate, row.references, row.question, row.source
    return compact_json((*texts, dict(row.columns), *row.original))


def _lengths(texts: Iterable[str], count: int) -> NDArray[np.int64]:
    return np.fromiter(map(len, texts), np.int64, count)
