"""Column names: the aliases of each field, loose matching, and dotted paths."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from textgauge.rows.values import parsed_cell

RETRIEVED = {"retrieved_contexts": "Ragas", "retrieval_context": "DeepEval"}
"""Each tool's column of retrieved passages. A `context` column beside one holds the ideal passages instead."""
ALIASES = {
    "candidate": ("prediction", "hypothesis", "output", "response", "completion", "generated", "mt", "actual_output"),
    "references": ("reference", "ref", "target", "gold", "expected", "expected_output", "ground_truth"),
    "question": ("prompt", "query", "instruction", "input", "user_input"),
    "source": ("src", "context", "contexts", "document", "article", *RETRIEVED),
    "id": (),
}
LISTS = ("ground_truths", "contexts", *RETRIEVED)
"""The columns in which other tools keep a list of texts."""
ANSWER = "answer"
MESSAGES = "messages"
CANDIDATES = "candidates"
AS_JSON = "json:"
"""Before a column's name, this asks for its objects and lists as JSON text."""

_MOST_NAMES_SHOWN = 30

IMAGE_ID = "image_id"


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """The name in lower case and without spaces, `-` or `_`, for loose matching."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


_FIELDS = {fold(alias): field for field, aliases in ALIASES.items() for alias in (field, *aliases)}


def field_of(name: str) -> str | None:
    """The field that a column's name stands for."""
    return "references" if reference_number(name) is not None else _FIELDS.get(fold(name))


def reference_number(name: str) -> int | None:
    """The number in a name such as `reference_2`."""
    match = re.fullmatch(r"ref(?:erences?)?(\d{1,6})", fold(name))
    return int(match[1]) if match else None


def candidate_number(name: str) -> int | None:
    """The number in a name such as `candidate_2`."""
    match = re.fullmatch(r"candidates?(\d{1,6})", fold(name))
    return int(match[1]) if match else None


def holds_candidates(name: str) -> bool:
    """Whether a column's name is that of a list of candidates, or of one of a series."""
    return fold(name) == CANDIDATES or candidate_number(name) is not None


def make_room(columns: Sequence[str], added: Iterable[str]) -> dict[str, str]:
    """A new name for each column that a reader would confuse with one of those to be added."""
    taken = {field_of(name) or fold(name) for name in added}
    names: dict[str, str] = {}
    for column in columns:
        if (field_of(column) or fold(column)) in taken:
            names[column] = f"original.{column}"
            while names[column] in columns:
                names[column] = f"original.{names[column]}"
    return names


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column with this very name, or else the first that differs only in case, spaces, `-` and `_`."""
    if name in columns:
        return name
    return next((column for column in columns if fold(column) == fold(name)), None)


def column_value(columns: Mapping[str, Any], path: str) -> Any:
    """The value at a name or a dotted path, such as `choices.0.text` or `choices[0].text`. None if it is absent."""
    if path in columns:
        return columns[path]
    value: Any = columns
    steps = path_steps(path)
    while steps:
        value = parsed_cell(value)
        if isinstance(value, Mapping) and (found := leading_column(steps, list(value))):
            key, steps = found
            value = value[key]
        elif isinstance(value, list | tuple) and re.fullmatch(r"-?\d{1,9}", steps[0]):
            index, steps = int(steps[0]), steps[1:]
            value = value[index] if -len(value) <= index < len(value) else None
        else:
            return None
    return value


def path_steps(path: str) -> list[str]:
    """The keys and indexes in a dotted path."""
    return re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")


def leading_column(steps: list[str], columns: Sequence[str]) -> tuple[str, list[str]] | None:
    """The column that a path starts with, and the steps that remain. Flattened exports have dots in their names."""
    for length in range(len(steps), 0, -1):
        if (column := find_column(".".join(steps[:length]), columns)) is not None:
            return column, steps[length:]
    return None


def listed(names: Sequence[str]) -> str:
    """The names in quotes for a message, and only the first of many."""
    shown = ", ".join(repr(name[:60]) for name in names[:_MOST_NAMES_SHOWN]) or "none"
    return shown if len(names) <= _MOST_NAMES_SHOWN else f"{shown} and {len(names) - _MOST_NAMES_SHOWN} more"
