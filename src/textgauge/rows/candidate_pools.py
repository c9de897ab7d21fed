"""Rows that each hold several candidates, from a data file, from text files or from Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.rows.aligned import read_aligned
from textgauge.rows.candidate_columns import Pool, as_list, candidate_texts, table_pools
from textgauge.rows.column_names import CANDIDATES, fold
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.dataset import Dataset
from textgauge.rows.files import input_origin, open_table
from textgauge.rows.in_memory import as_column, is_sequence, plain_value
from textgauge.rows.origin import Origin
from textgauge.rows.sequences import from_sequences
from textgauge.rows.values import BadValue

__all__ = ["Pool", "Pools", "aligned_pools", "read_pools", "sequence_pools"]


class Pools:
    """An input that was read once, to its end, and can be iterated any number of times."""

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
    """Like `read_file`. `columns` may also map `candidates`, to a list or to several columns."""
    origin = input_origin(path, keep_reasoning=keep_reasoning)
    given = {"candidate" if fold(name) == CANDIDATES else name: column for name, column in columns.items()}
    requested = requested_columns(given, origin)
    named = requested.pop("candidate", None)
    header = {**requested, "candidate": (named or CANDIDATES).split(",")[0].strip()}
    with open_table(path, origin, header, encoding, sheet, several=True) as table:
        return Pools(table_pools(table, named, requested, origin), origin, columns=table.columns, unnamed=requested)


def aligned_pools(
    candidates: Sequence[Path],
    references: Sequence[Path],
    source: Path | None,
    *,
    encoding: str | None = None,
    keep_reasoning: bool = False,
) -> Pools:
    """Each line of the text files is a row, with one candidate from each file."""
    data = read_aligned(candidates, references, source, encoding=encoding, keep_reasoning=True)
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
    """`candidates[i]` is a sequence of texts. One flat sequence of texts is a single row."""
    lists = [item.as_py() if hasattr(item, "as_py") else item for item in as_column(CANDIDATES, candidates)]
    single = bool(lists) and not any(map(is_sequence, lists))
    lists = [lists] if single else lists
    blank = "" if single else [""] * len(lists)
    data = from_sequences(
        blank, references, questions=questions, sources=sources, ids=ids, columns=columns, keep_reasoning=True
    )

    def texts(index: int) -> list[Any]:
        try:
            return as_list(plain_value(lists[index]), flat=False)
        except BadValue as error:
            raise InputError(f"Cannot use candidates[{index}]: {error}") from None

    return _of_rows(((row, texts(index)) for index, row in enumerate(data)), data, keep_reasoning)


def _of_rows(rows: Iterable[tuple[Row, Sequence[Any]]], data: Dataset, keep_reasoning: bool) -> Pools:
    origin = Origin(data.name, keep_reasoning=keep_reasoning)

    def pools() -> Iterator[Pool]:
        for number, (row, values) in enumerate(rows, 1):
            try:
                texts = candidate_texts(values)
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
