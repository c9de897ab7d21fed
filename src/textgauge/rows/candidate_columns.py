"""Tables whose records each hold several candidates, in a list or in a series of columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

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
)
from textgauge.rows.column_roles import listed, locate
from textgauge.rows.origin import Origin
from textgauge.rows.records import table_rows
from textgauge.rows.table import RecordTable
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
    """Of the user's choice of columns: the one for `candidates`, if any, and the others."""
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
    if not table.columns:
        return
    paths = _paths(table.columns, named, origin)
    whole, others = tee(table.records)
    # The other fields are read as in any table, beside an empty candidate.
    emptied = (
        (place, {k: v for k, v in record.items() if k not in paths} | {CANDIDATES: ""}) for place, record in others
    )
    rest = RecordTable(
        [*(name for name in table.columns if name not in (*paths, CANDIDATES)), CANDIDATES],
        emptied,
        table.flat,
        table.verbatim,
    )
    rows = table_rows(rest, {**requested, "candidate": CANDIDATES}, origin)
    found = None
    for row, (place, record) in zip(rows, whole, strict=True):
        values = [column_value(record, path) for path in paths]
        try:
            texts = candidate_texts(as_list(values[0], flat=table.flat) if len(paths) == 1 else _trimmed(values))
        except BadValue as error:
            problem = f"cannot use {listed(paths)} as the candidates: {error}"
            if isinstance(error, NotText):
                each = field_option(CANDIDATES, "choices.0.text,choices.1.text")
                problem += f" Give texts, or point to each, as in {each}."
            raise origin.error(problem, place) from None
        found = found or bool(texts)
        kept = {
            name: json_safe(value) if name in row.columns else _as_read(name, value, table.flat and name not in paths)
            for name, value in record.items()
        }
        yield Pool(row, texts, kept | ({paths[0]: texts} if len(paths) == 1 and paths[0] in record else {}))
    if found is False:
        raise origin.error(
            f"no row has a candidate in {listed(paths)}. Name their column with {field_option(CANDIDATES)}."
        )


def _paths(columns: Sequence[str], named: str | None, origin: Origin) -> list[str]:
    if named is not None:
        return locate(CANDIDATES, named, columns, origin)
    whole = find_column(CANDIDATES, columns)
    series = sorted((number, name) for name in columns if (number := candidate_number(name)) is not None)
    if whole and series:
        raise origin.error(
            f"both {whole!r} and {series[0][1]!r} hold candidates. Choose with {field_option(CANDIDATES, whole)}."
        )
    if not whole and not series:
        raise origin.error(
            f"no column holds the candidates. The columns are {listed(columns)}. "
            f"Name a list with {field_option(CANDIDATES)} or several columns with {field_option(CANDIDATES, 'A,B')}, "
            f"or give {option('candidates')} a file for each system."
        )
    return [whole] if whole else [name for _, name in series]


def as_list(value: Any, *, flat: bool) -> list[Any]:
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


def candidate_texts(values: Sequence[Any]) -> list[str]:
    if len(values) > limits.MAX_CANDIDATES:
        raise BadValue(f"there are {len(values):,}, and the limit is {limits.MAX_CANDIDATES:,} a row. Keep fewer.")
    return [as_text(value) or "" for value in values]


def _as_read(name: str, value: Any, flat: bool) -> Any:
    """A field's value in a form that gives the same texts in JSON as it did in the input."""
    if flat and field_of(name) not in ("id", "question") and (items := list_in_cell(value)) is not None:
        return items
    return as_text(value) if isinstance(value, float) else json_safe(value)
