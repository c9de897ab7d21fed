"""For metrics that read a column of the input."""

from collections.abc import Callable
from typing import Any

from textgauge.core.errors import InputError, choices
from textgauge.core.rows import Corpus
from textgauge.inputs import column_value, find_column


def column_names(corpus: Corpus) -> list[str]:
    return list({name: None for row in corpus for name in row.columns})


def check_column(corpus: Corpus, column: str, read: Callable[[Any], object], metric: str) -> None:
    """Fail before any row is scored if the column is absent, or if `read` raises ValueError for one of its cells."""
    data, filled = getattr(corpus, "name", "the input"), False
    for number, row in enumerate(corpus, 1):
        if (cell := column_value(row.columns, column)) is None:
            continue
        filled = True
        try:
            read(cell)
        except ValueError as error:
            place = f"row {number}" if row.id == str(number) else f"row {number} (id {row.id})"
            raise InputError(f"{data}, {place}, column {column!r}: {error}") from None
    if not filled and find_column(column, names := column_names(corpus)) is None:
        remedy = choices(column, names) if names else "It has none beside its texts; from Python, pass columns=."
        raise InputError(f"{data} has no column {column!r} for the metric {metric} to read. {remedy}")
