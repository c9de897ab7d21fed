"""A stored run's rows, read from its folder whenever they are wanted, and only the columns that are wanted."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from textgauge.core.errors import StorageError
from textgauge.core.metric import Floats
from textgauge.core.reasoning import answer_of
from textgauge.core.rows import Row
from textgauge.storage.chunks import ANSWERS
from textgauge.storage.run import chunk_file

if TYPE_CHECKING:
    import pyarrow as pa

_FIELDS = tuple(field.name for field in fields(Row))
_SCORED_TEXTS = frozenset(("candidate", "references", "original"))


class Numbers(NamedTuple):
    """Consecutive rows, scored, without their texts."""

    ids: Sequence[str]
    statistics: Mapping[str, Floats]
    """By the metric's label: [row, statistic], NaN where the row is unscored."""
    notes: Mapping[str, Sequence[Sequence[str]]]


class StoredRows:
    """Every reader raises a `StorageError` at a chunk that is absent or damaged."""

    def __init__(self, path: Path, manifest: Mapping[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self.name = str(path)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple({name: None for (columns,) in self.fields(["columns"]) for name in columns})

    def __iter__(self) -> Iterator[Row]:
        return map(_row, self.fields(_FIELDS))

    def fields(self, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """For each row, these members of `Row`."""
        for table in self._tables(_columns_of(names)):
            yield from _values(table, names)

    @cached_property
    def of_first_release(self) -> bool:
        """Whether the run dates from before reasoning was set aside."""
        import pyarrow.parquet as pq

        self.table(0, ["id"])  # Reports a damaged chunk.
        with chunk_file(self.path, 0).open("rb") as file:
            return ANSWERS not in pq.read_schema(file).names

    @cached_property
    def scored_with_reasoning(self) -> bool:
        """Whether it is of the first release, and has some reasoning. Its scores are then outdated."""
        if not self.of_first_release:
            return False
        rows = self.fields(["candidate", "references"])
        return any(answer_of(text) != text for candidate, references in rows for text in (candidate, *references))

    def take(self, places: Sequence[int]) -> dict[int, Row]:
        """The rows at a few places, counted from 0."""
        found: dict[int, Row] = {}
        start = 0
        for table in self._tables(["id"]):
            if here := [place for place in places if start <= place < start + len(table)]:
                whole = self.table(start, _columns_of(_FIELDS))
                found |= {place: _row(next(_values(whole.slice(place - start, 1), _FIELDS))) for place in here}
            start += len(table)
        return found

    def numbers(self, widths: Mapping[str, int]) -> Iterator[Numbers]:
        """Each chunk's outcomes, given how many statistics each metric has."""
        for table in self._tables(["id", *(f"{kind}:{label}" for label in widths for kind in ("statistics", "notes"))]):
            statistics = {}
            for label, width in widths.items():
                column = table[f"statistics:{label}"].combine_chunks()
                scored = column.is_valid().to_numpy(zero_copy_only=False)
                flat = column.flatten().to_numpy(zero_copy_only=False)
                if len(flat) != scored.sum() * width:
                    raise StorageError(f"The run {self.path} holds another revision of {label}. Score its rows again.")
                statistics[label] = np.full((len(table), width), np.nan)
                statistics[label][scored] = flat.reshape(-1, width)
            notes = {label: _notes(table[f"notes:{label}"].combine_chunks()) for label in widths}
            yield Numbers(table["id"].to_pylist(), statistics, notes)

    def unreadable(self, rows: int) -> StorageError:
        return StorageError(
            f"The run {self.path} is unfinished or damaged: {rows:,} of its {self.manifest['input']['rows']:,} rows "
            "can be read. Run the command that made it again, and it will resume."
        )

    def _tables(self, names: Sequence[str]) -> Iterator["pa.Table"]:
        start = 0
        while start < self.manifest["input"]["rows"]:
            table = self.table(start, names)
            start += len(table)
            yield table

    def table(self, start: int, names: Sequence[str]) -> "pa.Table":
        """These columns of the chunk that has `start` rows before it."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with chunk_file(self.path, start).open("rb") as file:
                table = pq.ParquetFile(file, page_checksum_verification=True).read(list(names), use_threads=False)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise self.unreadable(start) from error
        if ANSWERS in names and ANSWERS not in table.column_names:
            table = table.append_column(ANSWERS, pa.nulls(len(table), pa.list_(pa.string())))
        if not 0 < len(table) <= self.manifest["input"]["rows"] - start or set(names) - set(table.column_names):
            raise self.unreadable(start)
        return table


def _notes(column: "pa.ListArray") -> Sequence[Sequence[str]]:
    # Most chunks have no note, and need no list for each row.
    notes: Sequence[Sequence[str]] = column.to_pylist() if len(column.flatten()) else [()] * len(column)
    return notes


def _columns_of(names: Sequence[str]) -> list[str]:
    """The stored columns that these members of `Row` are made from."""
    texts = [] if _SCORED_TEXTS.isdisjoint(names) else ["candidate", "references", ANSWERS]
    return [*(name for name in names if name not in _SCORED_TEXTS), *texts]


def _values(table: "pa.Table", names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    lists: dict[str, Any] = {
        name: [()] * len(table) if name == "original" else table[name].to_pylist() for name in names
    }
    if ANSWERS in table.column_names and table[ANSWERS].null_count < len(table):
        stored = (table[name].to_pylist() for name in ("candidate", "references", ANSWERS))
        for place, (candidate, references, answers) in enumerate(zip(*stored, strict=True)):
            if answers:
                scored = {"candidate": answers[0], "references": answers[1:], "original": (candidate, *references)}
                for name in scored.keys() & lists.keys():
                    lists[name][place] = scored[name]
    if "references" in lists:
        lists["references"] = map(tuple, lists["references"])
    if "columns" in lists:
        # One call for the chunk takes a third of the time of one for each row.
        lists["columns"] = json.loads(f"[{','.join(lists['columns'])}]")
    return zip(*lists.values(), strict=True)


def _row(values: Sequence[Any]) -> Row:
    return Row(**dict(zip(_FIELDS, values, strict=True)))
