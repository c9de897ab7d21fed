"""Tell which kind of input `tg.score` was given, and read it: texts, files of texts, data files or a table."""

from collections.abc import Callable, Mapping, Sized
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from textgauge.core.errors import InputError, SettingsError, require
from textgauge.core.spelling import option
from textgauge.jobs.options import ReadingOptions, reading_of
from textgauge.rows import Dataset, from_sequences, is_table, read_data
from textgauge.rows.candidate_pools import sequence_pools
from textgauge.rows.in_memory import as_column, is_sequence, plain_value
from textgauge.rows.origin import Origin
from textgauge.rows.sequences import from_text_files, paths_in

_TEXT_SUFFIXES = (".txt", ".txt.gz")


def read_input(
    candidates: Any, beside: Mapping[str, Any], join: Any, lines: bool | None, options: ReadingOptions, *, samples: bool
) -> tuple[Dataset, Callable[[], Any] | None]:
    """The rows, and for a table or a data file the call that gives it as a DataFrame.

    `beside` has the references, sources, questions, ids and columns, each None if it was not given. With `samples`,
    a row may have a list of candidates, and each becomes a row.
    """
    if isinstance(candidates, Dataset):
        return candidates, None
    given = {name: value for name, value in beside.items() if value is not None}
    reading, paths = reading_of(options), paths_in(candidates)
    if paths and lines is None:
        lines = bool(given) or all(path.name.lower().endswith(_TEXT_SUFFIXES) for path in paths)
    # Beside references, a list of dicts is a list of chat messages.
    if (paths and not lines) or (is_table(candidates) and not (given and isinstance(candidates, list | tuple))):
        if given:
            raise InputError(
                f"candidates is a whole table, so {min(given)} cannot be given beside it. Pass one of its columns, or "
                f"the table alone, with {option('fields')} for unusual names and {option('metrics')} by keyword."
            )
        data = read_data(paths or candidates, join=join, samples=samples, **reading)
        # A copy, since the caller may sort or filter their own before asking for the scores beside it.
        return data, partial(_frame_of_rows, data) if paths else partial(_frame_of_table, _shallow(candidates), data)
    if reading["sheet"] or reading["columns"] or join is not None:
        raise SettingsError(
            f"{option('sheet')}, {option('fields')} and {option('join')} are for a data file or a table, and "
            f"{option('candidates')} has {'text files' if paths else 'texts'}. Give the data in their place."
        )
    if paths:
        return from_text_files(paths, given, reading["encoding"], reading["keep_reasoning"]), None
    if samples and is_sequence(candidates) and _holds_lists_of_texts(candidates := as_column("candidates", candidates)):
        pools = sequence_pools(candidates, **beside, keep_reasoning=True)
        rows = (replace(pool.row, candidate=text) for pool in pools for text in pool.candidates or [""])
        return Dataset(rows, Origin(pools.name, keep_reasoning=reading["keep_reasoning"]), unique_ids=False), None
    return from_sequences(candidates, **given, keep_reasoning=reading["keep_reasoning"]), None


def _holds_lists_of_texts(items: list[Any]) -> bool:
    """Whether some item is a list of samples. A list of dicts, in contrast, is one chat."""
    return any(isinstance(item, list) and item and isinstance(item[0], str) for item in map(plain_value, items))


def _shallow(table: Any) -> Any:
    """A cheap copy of a table that its owner could change in place. Other kinds of table cannot be changed."""
    if type(table).__module__.startswith("pandas"):
        return table.copy(deep=False)
    return copy(table) if isinstance(table, list) else table


def _frame_of_table(table: Any, data: Dataset) -> Any:
    """The user's own table as a DataFrame, where its records are the rows one for one."""
    # A streamed dataset has no length, and one record may have given several rows.
    if not isinstance(table, Sized) or len(table) != len(data):
        return _frame_of_rows(data)
    return table.to_pandas() if hasattr(table, "to_pandas") else require("pandas", extra="pandas").DataFrame(table)


def _frame_of_rows(data: Dataset) -> Any:
    """A DataFrame with the rows' fields under their own names, and then the other columns."""
    fields = ["id", "candidate", *(name for name in ("references", "question", "source") if name in data.fields)]
    records = [{**{name: getattr(row, name) for name in fields}, **_apart(row.columns, fields)} for row in data]
    return require("pandas", extra="pandas").DataFrame(records)


def _apart(columns: Mapping[str, Any], taken: list[str]) -> dict[str, Any]:
    return {f"original.{name}" if name in taken else name: value for name, value in columns.items()}
