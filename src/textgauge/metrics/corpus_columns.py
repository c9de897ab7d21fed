"""For metrics that read the whole input before they score: one of its columns, or its words' frequencies."""

from collections.abc import Callable
from typing import Any

from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.rows import STREAMING, Corpus
from textgauge.rows import column_value, find_column


def require_seen(corpus: Corpus, metric: str) -> None:
    """Fail in a stream, where a metric cannot count how rare each word is in all the rows."""
    if corpus is STREAMING:
        raise SettingsError(
            f"{metric} weighs words by how rare they are in all the rows, and here the rows come a few at a time. "
            "Give it idf_corpus=FILE, with one typical text on each line."
        )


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
    if corpus is not STREAMING and not filled and find_column(column, names := column_names(corpus)) is None:
        remedy = choices(column, names) if names else "It has none beside its texts; from Python, pass columns=."
        raise InputError(f"{data} has no column {column!r} for the metric {metric} to read. {remedy}")
