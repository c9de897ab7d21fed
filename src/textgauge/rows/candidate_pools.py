"""Rows that each hold several candidates: in a list, in a series of columns, or in a file for each system."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from types import MappingProxyType
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.core.spelling import field_option, option
from textgauge.rows import limits
from textgauge.rows.column_names import (
    CANDIDATES,
    candidate_number,
    column_value,
    field_of,
    find_column,
    fold,
    holds_candidates,
    listed,
)
from textgauge.rows.column_roles import locate, requested_columns
from textgauge.rows.dataset import Dataset
from textgauge.rows.formats.detection import input_origin, open_table
from textgauge.rows.in_memory import as_column, is_sequence, plain_value
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable, TableOptions
from textgauge.rows.row_builder import table_rows
from textgauge.rows.separate_files import read_aligned
from textgauge.rows.sequences import from_sequences
from textgauge.rows.values import BadValue, NotText, as_text, json_safe, list_in_cell


@dataclass(frozen=True)
class Pool:
    """One row's candidates."""

    row: Row
    """The row's references, question, source and columns. Its `candidate` is empty."""
    candidates: Sequence[str]
    """The texts to score."""
    record: Mapping[str, Any]
    """The row as the input has it."""
    originals: Sequence[str] = ()
    """The candidates as they came, reasoning included. `Pools` fills this in."""


def split_candidates(columns: Mapping[str, str]) -> tuple[str | None, dict[str, str]]:
    """Split the user's choice of columns into the one for `candidates`, if any, and the others."""
    named = next((path for name, path in columns.items() if fold(name) == CANDIDATES), None)
    return named, {name: path for name, path in columns.items() if fold(name) != CANDIDATES}


def sample_rows(table: RecordTable, named: str | None, requested: Mapping[str, str], origin: Origin) -> Iterable[Row]:
    """A row for each of a record's candidates, all with its id. A table with one candidate a record reads as usual."""
    has_one = "candidate" in (*requested, *map(field_of, table.columns))
    if named is None and (has_one or not any(map(holds_candidates, table.columns))):
        return table_rows(table, requested, origin)
    pools = table_pools(table, named, requested, origin)
    return (replace(pool.row, candidate=text) for pool in pools for text in pool.candidates or [""])


def table_pools(table: RecordTable, named: str | None, requested: Mapping[str, str], origin: Origin) -> Iterator[Pool]:
    """A pool for each record. `named` is the user's column of candidates, or several with commas between."""
    if not table.columns:
        return
    paths = _paths(table.columns, named, origin)
    whole, others = tee(table.records)
    # The other fields are read as in any table, beside an empty candidate.
    emptied = (
        (place, {k: v for k, v in record.items() if k not in paths} | {CANDIDATES: ""}) for place, record in others
    )
    columns = [name for name in table.columns if name not in (*paths, CANDIDATES)]
    rest = replace(table, columns=[*columns, CANDIDATES], records=emptied)
    rows = table_rows(rest, {**requested, "candidate": CANDIDATES}, origin)
    has_rows = has_candidates = False
    for row, (place, record) in zip(rows, whole, strict=True):
        values = [column_value(record, path) for path in paths]
        try:
            texts = _candidate_texts(_as_list(values[0], flat=table.flat) if len(paths) == 1 else _trimmed(values))
        except BadValue as error:
            problem = f"cannot use {listed(paths)} as the candidates: {error}"
            if isinstance(error, NotText):
                each = field_option(CANDIDATES, "choices.0.text,choices.1.text")
                problem += f" Give texts, or point to each, as in {each}."
            raise origin.error(problem, place) from None
        has_rows = True
        has_candidates |= bool(texts)
        kept = {
            name: json_safe(value) if name in row.columns else _as_read(name, value, table.flat and name not in paths)
            for name, value in record.items()
        }
        if len(paths) == 1 and paths[0] in record:
            kept[paths[0]] = texts
        yield Pool(row, texts, kept)
    if has_rows and not has_candidates:
        raise origin.error(
            f"no row has a candidate in {listed(paths)}. Name their column with {field_option(CANDIDATES)}."
        )


def _paths(columns: Sequence[str], named: str | None, origin: Origin) -> list[str]:
    """The one column that holds a list of candidates, or the several that hold one each."""
    if named is not None:
        return locate(CANDIDATES, named, columns, origin)
    whole = find_column(CANDIDATES, columns)
    series = sorted((number, name) for name in columns if (number := candidate_number(name)) is not None)
    if whole and series:
        _, first = series[0]
        raise origin.error(
            f"both {whole!r} and {first!r} hold candidates. Choose with {field_option(CANDIDATES, whole)}."
        )
    if not whole and not series:
        raise origin.error(
            f"no column holds the candidates. The columns are {listed(columns)}. "
            f"Name a list with {field_option(CANDIDATES)} or several columns with {field_option(CANDIDATES, 'A,B')}, "
            f"or give {option('candidates')} a file for each system."
        )
    return [whole] if whole else [name for _, name in series]


def _as_list(value: Any, *, flat: bool) -> list[Any]:
    """A cell's candidates. With `flat`, a list may be spelled out as text."""
    if isinstance(value, list):
        return value
    if flat and (items := list_in_cell(value)) is not None:
        return items
    if isinstance(value, Mapping) or as_text(value) is not None:
        raise BadValue('it is not a list of texts. Write it as ["first", "second"].')
    return []


def _trimmed(cells: list[Any]) -> list[Any]:
    """The cells without the blanks at the end. Earlier blanks stay, since the output gives candidates' positions."""
    return cells[: max((place + 1 for place, cell in enumerate(cells) if cell is not None), default=0)]


def _candidate_texts(values: Sequence[Any]) -> list[str]:
    if len(values) > limits.MAX_CANDIDATES:
        raise BadValue(f"there are {len(values):,}, and the limit is {limits.MAX_CANDIDATES:,} a row. Keep fewer.")
    return [as_text(value) or "" for value in values]


def _as_read(name: str, value: Any, flat: bool) -> Any:
    """A field's value in a form that gives the same texts in JSON as it did in the input."""
    if flat and field_of(name) not in ("id", "question") and (items := list_in_cell(value)) is not None:
        return items
    return as_text(value) if isinstance(value, float) else json_safe(value)


class Pools:
    """An input of pools that was read once, to its end, and can be iterated any number of times."""

    def __init__(
        self,
        pools: Iterable[Pool],
        origin: Origin,
        *,
        columns: Sequence[str],
        unnamed: Iterable[str],
        systems: Sequence[str] = (),
        warnings: Sequence[str] = (),
    ) -> None:
        # A dataset brings the checks, the repairs and the storage that all rows get.
        self._data = Dataset((_packed(pool, origin) for pool in pools), origin)
        self.name = origin.name
        self.columns = tuple(columns)
        """The records' column names."""
        self.unnamed = tuple(unnamed)
        """The fields that a reader would not find in the records by their names."""
        self.systems = tuple(systems)
        """Where each system has its own file: the systems' names, in the order of the candidates."""
        self.warnings = tuple(dict.fromkeys([*warnings, *self._data.warnings]))

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Pool]:
        for row in self._data:
            columns, originals, answers, record = row.columns[""]
            yield Pool(replace(row, columns=columns), answers or originals, record, originals)


def _packed(pool: Pool, origin: Origin) -> Row:
    """The pool as a row for a dataset to keep, with all but the row's fields in a column that has no name."""
    answers = [origin.to_score(Row(id="", candidate=text)).candidate for text in pool.candidates]
    changed = None if answers == list(pool.candidates) else answers
    return replace(pool.row, columns={"": [pool.row.columns, pool.candidates, changed, pool.record]})


def read_pools(
    path: Any,
    *,
    columns: Mapping[str, str] = MappingProxyType({}),
    encoding: str | None = None,
    sheet: str | None = None,
    keep_reasoning: bool = False,
) -> Pools:
    """The pools of a data file or a table. `columns` may also map `candidates`, to a list or to several columns."""
    origin = input_origin(path, keep_reasoning=keep_reasoning)
    given = {"candidate" if fold(name) == CANDIDATES else name: column for name, column in columns.items()}
    requested = requested_columns(given, origin)
    named = requested.pop("candidate", None)
    header = {**requested, "candidate": (named or CANDIDATES).split(",")[0].strip()}
    options = TableOptions(requested=header, encoding=encoding, sheet=sheet, candidate_lists=True)
    with open_table(path, origin, options) as table:
        return Pools(table_pools(table, named, requested, origin), origin, columns=table.columns, unnamed=requested)


def aligned_pools(
    candidates: Sequence[Path],
    references: Sequence[Path],
    source: Path | None,
    *,
    encoding: str | None = None,
    keep_reasoning: bool = False,
) -> Pools:
    """The pools of separate files, with one candidate from each file."""
    data = read_aligned(candidates, references, source, encoding=encoding, keep_reasoning=True)
    # The systems' rows are interleaved.
    lines = zip(*[iter(data)] * (len(data.systems) or 1), strict=True)
    rows = ((replace(line[0], candidate="", columns={}), [row.candidate for row in line]) for line in lines)
    return _of_rows(rows, data, keep_reasoning)


def sequence_pools(
    candidates: Any,
    references: Any,
    *,
    questions: Any,
    sources: Any,
    ids: Any,
    columns: Any,
    keep_reasoning: bool = False,
) -> Pools:
    """The pools of Python's sequences. `candidates[i]` is a sequence of texts, and one flat sequence is one row."""
    lists = [item.as_py() if hasattr(item, "as_py") else item for item in as_column(CANDIDATES, candidates)]
    single = bool(lists) and not any(map(is_sequence, lists))
    lists = [lists] if single else lists
    blank = "" if single else [""] * len(lists)
    data = from_sequences(
        blank, references, questions=questions, sources=sources, ids=ids, columns=columns, keep_reasoning=True
    )

    def texts(index: int) -> list[Any]:
        try:
            return _as_list(plain_value(lists[index]), flat=False)
        except BadValue as error:
            raise InputError(f"Cannot use candidates[{index}]: {error}") from None

    return _of_rows(((row, texts(index)) for index, row in enumerate(data)), data, keep_reasoning)


def _of_rows(rows: Iterable[tuple[Row, Sequence[Any]]], data: Dataset, keep_reasoning: bool) -> Pools:
    origin = Origin(data.name, keep_reasoning=keep_reasoning)

    def pools() -> Iterator[Pool]:
        for number, (row, values) in enumerate(rows, 1):
            try:
                texts = _candidate_texts(values)
            except BadValue as error:
                raise origin.error(f"cannot use the candidates: {error}", f"row {number}") from None
            yield Pool(row, texts, {**row.columns, CANDIDATES: texts})

    return Pools(
        pools(),
        origin,
        columns=[*data.columns, CANDIDATES],
        unnamed=["id", *sorted(data.fields)],
        systems=data.systems,
        warnings=data.warnings,
    )
