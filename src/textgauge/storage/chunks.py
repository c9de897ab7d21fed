"""The Parquet files of a run or of a monitor's store. Each holds a chunk: rows, and each metric's outcomes for them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from textgauge.core.errors import StorageError
from textgauge.core.metric import Details, Floats, Outcome
from textgauge.core.reasoning import answer_of
from textgauge.core.rows import JoinedPassages, Row

if TYPE_CHECKING:
    import pyarrow as pa

_TEXTS = ("id", "candidate", "question", "source")
ANSWERS = "reasoning:answers"
"""The column of what was scored where reasoning was set aside: the candidate's answer, and then the references'."""
PASSAGE_LENGTHS = "source:passage_lengths"
"""The column that cuts a source back into the list of passages that it was given as."""

_FIELDS = tuple(field.name for field in fields(Row))
_SCORED_TEXTS = frozenset(("candidate", "references", "original"))


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, with what each metric found for them."""

    rows: Sequence[Row]
    outcomes: Mapping[str, Sequence[Outcome]]
    """By the metric's label."""


def chunk_file(folder: Path, start: int) -> Path:
    """The file of the chunk that has `start` rows before it."""
    return folder / "rows" / f"{start:012d}.parquet"


def chunk_starts(folder: Path) -> list[int]:
    """For each of the folder's chunk files, in order, the number of rows before it."""
    return sorted(int(file.stem) for file in folder.glob(f"rows/{'[0-9]' * 12}.parquet"))


def chunk_table(chunk: Chunk, values: Mapping[str, Floats]) -> "pa.Table":
    """The columns to store, given each score's value for each row."""
    import pyarrow as pa

    given = [row.as_given() for row in chunk.rows]
    columns = {field: pa.array([getattr(row, field) for row in given], pa.string()) for field in _TEXTS}
    columns["references"] = pa.array([row.references for row in given], pa.list_(pa.string()))
    # As JSON, since a user's column may change its type from one row, or one chunk, to the next.
    columns["columns"] = pa.array([json.dumps(row.columns, ensure_ascii=False) for row in chunk.rows], pa.string())
    for name, scores in values.items():
        columns[name] = pa.array(scores, pa.float64(), from_pandas=True)
    for label, outcomes in chunk.outcomes.items():
        columns[f"statistics:{label}"] = pa.array([o.statistics for o in outcomes], pa.list_(pa.float64()))
        columns[f"notes:{label}"] = pa.array([o.notes for o in outcomes], pa.list_(pa.string()))
        # Present even where it is all null, so that every chunk has the same columns.
        details = [json.dumps(o.details(), ensure_ascii=False) if o.details else None for o in outcomes]
        columns[f"details:{label}"] = pa.array(details, pa.string())
    answers = [(row.candidate, *row.references) if row.original else None for row in chunk.rows]
    columns[ANSWERS] = pa.array(answers, pa.list_(pa.string()))
    lengths = [row.source.lengths if isinstance(row.source, JoinedPassages) else None for row in chunk.rows]
    columns[PASSAGE_LENGTHS] = pa.array(lengths, pa.list_(pa.int32()))
    return pa.table(columns)


def write_table(path: Path, table: "pa.Table") -> None:
    import pyarrow.parquet as pq

    with path.open("wb") as file:
        pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def read_table(path: Path, names: Sequence[str] | None = None) -> "pa.Table | None":
    """Read those of the named columns that the file has, or all. None if the file is absent or damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            wanted = None if names is None else list(names)
            return pq.ParquetFile(file, page_checksum_verification=True).read(wanted, use_threads=False)
    except (pa.ArrowException, OSError, ValueError):
        return None


class Numbers(NamedTuple):
    """The outcomes of consecutive rows, without their texts."""

    ids: Sequence[str]
    statistics: Mapping[str, Floats]
    """By the metric's label: [row, statistic], NaN where the row is unscored."""
    notes: Mapping[str, Sequence[Sequence[str]]]


class StoredRows:
    """The one reader of stored chunks. It reads the folder whenever rows are wanted, and only the columns that are.

    Every method raises a `StorageError` at a chunk that is absent or damaged.
    """

    def __init__(self, path: Path, manifest: Mapping[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self.name = str(path)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the input's other columns."""
        return tuple({name: None for (columns,) in self.fields(["columns"]) for name in columns})

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(map(_rows, self._tables(_columns_of(_FIELDS))))

    def fields(self, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """For each row, these members of `Row`."""
        return chain.from_iterable(zip(*columns, strict=True) for columns in self.field_columns(names))

    def field_columns(self, names: Sequence[str]) -> Iterator[list[list[Any]]]:
        """For each chunk, a list of values for each of these members of `Row`."""
        return (list(_field_columns(table, names).values()) for table in self._tables(_columns_of(names)))

    @cached_property
    def of_first_release(self) -> bool:
        """Whether the run dates from before reasoning was set aside."""
        return ANSWERS not in self.read(0, ["id", ANSWERS]).column_names

    @cached_property
    def scored_with_reasoning(self) -> bool:
        """Whether it is of the first release, and has some reasoning. Its scores are then outdated."""
        if not self.of_first_release:
            return False
        rows = self.fields(["candidate", "references"])
        return any(answer_of(text) != text for candidate, references in rows for text in (candidate, *references))

    def take(self, places: Iterable[int]) -> dict[int, Row]:
        """The rows at a few places, counted from 0."""
        return {place: _rows(one)[0] for place, one in self._at(places, _columns_of(_FIELDS))}

    def details(self, places: Iterable[int]) -> dict[int, dict[str, Details]]:
        """The reasons stored for the rows at a few places, by the label of each metric that gave any."""
        columns = {label: f"details:{label}" for label in self.manifest["metrics"]}
        return {
            place: {label: json.loads(text) for label, name in columns.items() if (text := one[name][0].as_py())}
            for place, one in self._at(places, ["id", *columns.values()])
        }

    def chunks(self) -> Iterator[Chunk]:
        """Each chunk's rows and outcomes. Every column is read, so damage anywhere in a file is found."""
        labels = list(self.manifest["metrics"])
        outcomes = [f"{kind}:{label}" for label in labels for kind in ("statistics", "notes", "details")]
        for table in self._tables([*_columns_of(_FIELDS), *outcomes], check_all=True):
            yield Chunk(_rows(table), {label: _outcomes(table, label) for label in labels})

    def numbers(self, widths: Mapping[str, int]) -> Iterator[Numbers]:
        """Each chunk's outcomes, given how many statistics each metric has."""
        for table in self._tables(["id", *(f"{kind}:{label}" for label in widths for kind in ("statistics", "notes"))]):
            statistics = {}
            for label, width in widths.items():
                column = table[f"statistics:{label}"].combine_chunks()
                # Arrow's own `to_numpy` imports pandas, which takes longer than reading most runs.
                scored = np.from_dlpack(column.is_valid().cast("uint8")) == 1
                flat = np.from_dlpack(column.flatten())
                if len(flat) != scored.sum() * width:
                    raise StorageError(f"The run {self.path} holds another revision of {label}. Score its rows again.")
                statistics[label] = np.full((len(table), width), np.nan)
                statistics[label][scored] = flat.reshape(-1, width)
            notes = {label: _notes(table[f"notes:{label}"].combine_chunks()) for label in widths}
            yield Numbers(table["id"].to_pylist(), statistics, notes)

    def unreadable(self, rows: int) -> StorageError:
        """The error for a folder of which only so many rows can be read."""
        return StorageError(
            f"The run {self.path} is unfinished or damaged: {rows:,} of its {self.manifest['input']['rows']:,} rows "
            "can be read. Run the command that made it again, and it will resume."
        )

    def table(self, start: int, names: Sequence[str], *, check_all: bool = False) -> "pa.Table":
        """These columns of the chunk that has `start` rows before it. `check_all` reads the others too."""
        import pyarrow as pa

        table = self.read(start, None if check_all else names)
        for name in set(names) - set(table.column_names):
            if not self._may_lack(name, start):
                raise self.unreadable(start)
            table = table.append_column(name, pa.nulls(len(table), pa.float64()))
        return table.select(list(names))

    def read(self, start: int, names: Sequence[str] | None) -> "pa.Table":
        """Those of these columns that the chunk has, or all."""
        table = read_table(chunk_file(self.path, start), names)
        if table is None or not 0 < len(table) <= self.manifest["input"]["rows"] - start:
            raise self.unreadable(start)
        return table

    def _may_lack(self, name: str, start: int) -> bool:
        """Whether the column is newer than the chunk may be. It is then read as all null."""
        return name in (ANSWERS, PASSAGE_LENGTHS) or name.startswith("details:")

    def _tables(self, names: Sequence[str], *, check_all: bool = False) -> Iterator["pa.Table"]:
        start = 0
        while start < self.manifest["input"]["rows"]:
            table = self.table(start, names, check_all=check_all)
            start += len(table)
            yield table

    def _at(self, places: Iterable[int], names: Sequence[str]) -> Iterator[tuple[int, "pa.Table"]]:
        """Each place, with a table of its one row. Of the chunks in between, only the ids are read."""
        wanted, start = list(places), 0
        if not wanted:
            return
        for ids in self._tables(["id"]):
            if here := [place for place in wanted if start <= place < start + len(ids)]:
                table = self.table(start, names)
                yield from ((place, table.slice(place - start, 1)) for place in here)
            if (start := start + len(ids)) > max(wanted):
                return


def _outcomes(table: "pa.Table", label: str) -> list[Outcome]:
    outcomes = []
    stored = (table[f"{kind}:{label}"].to_pylist() for kind in ("statistics", "notes", "details"))
    for statistics, notes, details in zip(*stored, strict=True):
        outcome = Outcome.of(statistics, notes)
        outcomes.append(replace(outcome, details=partial(json.loads, details)) if details else outcome)
    return outcomes


def _notes(column: "pa.ListArray") -> Sequence[Sequence[str]]:
    # Most chunks have no note, and need no list for each row.
    notes: Sequence[Sequence[str]] = column.to_pylist() if len(column.flatten()) else [()] * len(column)
    return notes


def _columns_of(names: Sequence[str]) -> list[str]:
    """The stored columns that these members of `Row` are made from."""
    texts = [] if _SCORED_TEXTS.isdisjoint(names) else ["candidate", "references", ANSWERS]
    passages = [PASSAGE_LENGTHS] if "source" in names else []
    return [*(name for name in names if name not in _SCORED_TEXTS), *texts, *passages]


def _field_columns(table: "pa.Table", names: Sequence[str]) -> dict[str, list[Any]]:
    """Each of these members of `Row`, as a list of its values in a stored table."""
    lists = {name: _stored_values(table, name) for name in names}
    if ANSWERS in table.column_names and table[ANSWERS].null_count < len(table):
        stored = (table[name].to_pylist() for name in ("candidate", "references", ANSWERS))
        for place, (candidate, references, answers) in enumerate(zip(*stored, strict=True)):
            if answers:
                scored = {
                    "candidate": answers[0],
                    "references": tuple(answers[1:]),
                    "original": (candidate, *references),
                }
                for name in scored.keys() & lists.keys():
                    lists[name][place] = scored[name]
    if "source" in lists and table[PASSAGE_LENGTHS].null_count < len(table):
        lists["source"] = [
            text if text is None or lengths is None else JoinedPassages.restored(text, lengths)
            for text, lengths in zip(lists["source"], table[PASSAGE_LENGTHS].to_pylist(), strict=True)
        ]
    return lists


def _stored_values(table: "pa.Table", name: str) -> list[Any]:
    if name == "original":
        return [()] * len(table)
    column = table[name].combine_chunks()
    if column.null_count == len(column):
        return [None] * len(column)
    if name == "references":
        # Arrow is several times as slow at making a list for each row.
        texts, counts = iter(column.flatten().to_pylist()), column.value_lengths().to_pylist()
        return list(zip(texts)) if set(counts) == {1} else [tuple(islice(texts, count)) for count in counts]
    # One call to parse the chunk's JSON takes a third of the time of one for each row.
    values: list[Any] = json.loads(f"[{','.join(column.to_pylist())}]") if name == "columns" else column.to_pylist()
    return values


def _rows(table: "pa.Table") -> list[Row]:
    columns = _field_columns(table, _FIELDS).values()
    return [Row(**dict(zip(_FIELDS, values, strict=True))) for values in zip(*columns, strict=True)]
