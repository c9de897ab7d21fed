"""The ids of the passages that were retrieved for a row, and of those that should have been."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from textgauge.core.rows import Row
from textgauge.rows.column_names import column_value
from textgauge.rows.values import BadValue, as_id, list_in_cell, parsed_cell

_SEPARATOR = re.compile(r"[,;|\n]")
_PRINTED_NUMBERS = re.compile(r"\[[\d\s]*\]")


class PassageIds(NamedTuple):
    """A row's ids of passages. Each is None where the column is absent, or holds something other than ids."""

    retrieved: tuple[str, ...] | None
    """In the order of `Row.passages`. A null among them is the empty text."""
    reference: tuple[str, ...] | None


def passage_ids(row: Row) -> PassageIds:
    """Read them from the columns that Ragas has for them. The id 7 equals the id "7"."""
    return PassageIds(*(_ids(column_value(row.columns, f"{which}_context_ids")) for which in PassageIds._fields))


def _ids(value: Any) -> tuple[str, ...] | None:
    if isinstance(value, str):
        value = _listed(value.strip())
    if value is not None:
        with suppress(BadValue):
            return tuple((as_id(item) or "").strip() for item in (value if isinstance(value, list) else [value]))
    return None


def _listed(cell: str) -> Any:
    """A cell's ids, as JSON, Python or NumPy print a list, or as a person types one."""
    if _PRINTED_NUMBERS.fullmatch(cell):
        return cell[1:-1].split()
    if (items := list_in_cell(cell)) is not None:
        return items
    if (parsed := parsed_cell(cell)) != cell:
        return parsed
    return list(filter(str.strip, _SEPARATOR.split(cell.removeprefix("[").removesuffix("]")))) or None
