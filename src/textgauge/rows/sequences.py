"""Parallel Python sequences, one for each field, as a dataset."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.rows.column_roles import Roles
from textgauge.rows.dataset import IN_MEMORY_ROOM, Dataset
from textgauge.rows.formats.detection import DATA_SUFFIXES
from textgauge.rows.in_memory import as_column, column_names, is_sequence, table_of_columns
from textgauge.rows.origin import Origin
from textgauge.rows.row_builder import RowBuilder
from textgauge.rows.separate_files import read_aligned
from textgauge.rows.values import BadValue, NotText

_ARGUMENTS = {
    "candidate": "candidates",
    "references": "references",
    "question": "questions",
    "source": "sources",
    "id": "ids",
}
_SUFFIXES = (*DATA_SUFFIXES, *".txt .sgm .sgml .xml .trn .hyp .ref .src .out .detok .tok .gz".split())
_FILE_NAME = re.compile(rf"[^\s:]+(?:{'|'.join(map(re.escape, _SUFFIXES))})", re.IGNORECASE)
_REFERENCES_SHAPE = (
    " references[i] is one text, or a list of texts, for candidates[i]. "
    "If each of your lists is a whole set of references, pass list(zip(*references))."
)


def from_sequences(
    candidates: Any,
    references: Any = None,
    *,
    questions: Any = None,
    sources: Any = None,
    ids: Any = None,
    columns: Any = None,
    keep_reasoning: bool = False,
) -> Dataset:
    """Rows from parallel sequences. A bare string is one text, and `references[i]` is one text or a list.

    `columns` holds any other sequences by name, as a dict or a table. Candidates that are a `Path` are a file, and so
    must the references and sources be.
    """
    if candidates is None:
        raise InputError("candidates is None. Pass a text, or a list of texts.")
    beside = {"references": references, "questions": questions, "sources": sources, "ids": ids}
    if isinstance(candidates, os.PathLike):
        return from_text_files([user_path(candidates)], beside | {"columns": columns}, None, keep_reasoning)
    given = {"candidates": candidates, **beside}
    if named := next((name for name in ("candidates", "references", "sources") if _names_a_file(given[name])), None):
        text = str(given[named])
        raise InputError(
            f"{named} is {text!r}, which looks like the name of a file. To read files, pass each of them as "
            f"pathlib.Path({text!r}). To score that very text, pass it in a list."
        )
    lists = {name: as_column(name, value) for name, value in given.items() if value is not None}
    if not is_sequence(candidates):
        # With one bare candidate, a list of texts can only be meant for it.
        for name in lists.keys() & {"references", "sources"}:
            if len(lists[name]) != 1:
                lists[name] = [lists[name]]
    others = _other_columns(columns)
    count = len(lists["candidates"])
    for name, values in (lists | {f"columns[{name!r}]": values for name, values in others.items()}).items():
        if len(values) != count:
            remedy = _REFERENCES_SHAPE if name == "references" else ""
            raise InputError(f"candidates has {count} items but {name} has {len(values)}. Give one for each.{remedy}")

    origin = Origin("the input", keep_reasoning=keep_reasoning)
    # The brackets keep an argument apart from a column of the same name.
    table = table_of_columns({f"[{name}]": values for name, values in lists.items()} | others, origin)
    roles = Roles({field: [f"[{name}]"] for field, name in _ARGUMENTS.items() if name in lists}, chat=None)
    return Dataset(_ArgumentRowBuilder(table, roles, origin).rows(table.records), origin, room=IN_MEMORY_ROOM)


def paths_in(given: object) -> list[Path]:
    """The paths in an argument that is a path or a list of them. A string is a text: a model may have written it."""
    items: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return list(map(user_path, items)) if all(isinstance(item, os.PathLike) for item in items) else []


def from_text_files(
    candidates: list[Path], beside: Mapping[str, Any], encoding: str | None, keep_reasoning: bool
) -> Dataset:
    """Rows from files of candidates. `beside` has the other arguments, of which only files may be given."""
    references, sources = paths_in(beside.get("references")), paths_in(beside.get("sources"))
    usable = {"references": bool(references), "sources": len(sources) == 1}
    for name, value in beside.items():
        if value is not None and not usable.get(name):
            raise InputError(
                f"candidates is a file, so {name} cannot be given as it is. Pass the references and sources as "
                "pathlib.Path too and nothing else, or read the files and pass lists. Metrics go in metrics=."
            )
    source = sources[0] if sources else None
    return read_aligned(candidates, references, source, encoding=encoding, keep_reasoning=keep_reasoning)


class _ArgumentRowBuilder(RowBuilder):
    """Names a bad value as the caller would index it."""

    def unusable(self, field: str, path: str, value: Any, error: BadValue, place: str) -> InputError:
        index = int(place.removeprefix("row ")) - 1
        remedy = " Pass a string there, such as json.dumps(value) for the json metric."
        return InputError(
            f"Cannot use {_ARGUMENTS[field]}[{index}]: {error}{remedy if isinstance(error, NotText) else ''}"
        )


def _other_columns(columns: Any) -> dict[str, list[Any]]:
    names = [] if columns is None else column_names(columns)
    if names is None:
        raise InputError(f"columns is a {type(columns).__name__}. Pass a dict such as {{'topic': topics}}, or a table.")
    return {str(name): as_column(f"columns[{name!r}]", columns[name]) for name in names}


def _names_a_file(value: Any) -> bool:
    """Whether it is a path, or a text that looks like one. A text is never opened: a model may have written it."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    like_a_path = len(value) < 1000 and re.search(r"[./\\]\w", value)
    return bool(like_a_path and (_FILE_NAME.fullmatch(value.rpartition(":\\")[2]) or os.path.isfile(value)))  # noqa: PTH113
