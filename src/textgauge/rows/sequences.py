"""Python sequences of any library as a dataset."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.rows import limits
from textgauge.rows.aligned import read_aligned
from textgauge.rows.batches import BatchedRows, RowBatch
from textgauge.rows.dataset import Dataset
from textgauge.rows.origin import Origin
from textgauge.rows.values import (
    BadValue,
    NotText,
    are_plain_texts,
    as_references,
    as_source,
    as_text,
    is_too_deep,
    json_safe,
)

T = TypeVar("T")

# A batch's texts are joined to be checked, and each may have a million characters.
_BATCH_ROWS = 256
# The caller holds the texts anyway, so keeping their rows costs far less than this.
_ROOM = 64 << 20
_FILE_NAME = re.compile(
    r"[^\s:]+\.(?:txt|jsonl?|ndjson|[ct]sv|xlsx?|ods|parquet|sgml?|xml|trn|hyp|ref|src|out|detok|tok|gz)", re.IGNORECASE
)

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
    given = {"candidates": candidates, "references": references, "questions": questions, "sources": sources, "ids": ids}
    if isinstance(candidates, os.PathLike):
        return _from_files(given | {"columns": columns}, keep_reasoning)
    if named := next((name for name in ("candidates", "references", "sources") if _names_a_file(given[name])), None):
        text = str(given[named])
        raise InputError(
            f"{named} is {text!r}, which looks like the name of a file. To read files, pass each of them as "
            f"pathlib.Path({text!r}). To score that very text, pass it in a list."
        )
    lists = {name: as_column(name, value) for name, value in given.items() if value is not None}
    others = {str(name): f"columns[{name!r}]" for name in _names(columns)}
    lists |= {others[str(name)]: as_column(others[str(name)], columns[name]) for name in _names(columns)}
    count = len(lists["candidates"])
    if not is_sequence(candidates):
        # With one bare candidate, a list of texts can only be meant for it.
        for name in lists.keys() & {"references", "sources"}:
            if len(lists[name]) != 1:
                lists[name] = [lists[name]]
    for name, values in lists.items():
        if len(values) != count:
            remedy = _REFERENCES_SHAPE if name == "references" else ""
            raise InputError(f"candidates has {count} items but {name} has {len(values)}. Give one for each.{remedy}")

    def item(name: str, index: int, convert: Callable[[Any], T]) -> T:
        try:
            return convert(plain_item(lists[name][index]))
        except BadValue as error:
            remedy = (
                " Pass a string there, such as json.dumps(value) for the json metric."
                if isinstance(error, NotText)
                else ""
            )
            raise InputError(f"Cannot use {name}[{index}]: {error}{remedy}") from None

    def column(name: str, span: range, convert: Callable[[Any], Any]) -> list[Any]:
        if name not in lists:
            return [None] * len(span)
        values = lists[name][span.start : span.stop]
        return values if are_plain_texts(values) else [item(name, index, convert) for index in span]

    def batch(span: range) -> RowBatch:
        cells = [column(key, span, _cell) for key in others.values()]
        references = column("references", span, lambda value: as_references((value,)))
        return RowBatch(
            id=[key or str(index + 1) for index, key in zip(span, column("ids", span, as_text), strict=True)],
            candidate=[text or "" for text in column("candidates", span, as_text)],
            references=[(given,) if type(given) is str else given or () for given in references],
            question=column("questions", span, as_text),
            source=column("sources", span, as_source),
            columns=[dict(zip(others, row, strict=True)) for row in zip(*cells, strict=True)] or [{} for _ in span],
            original=[()] * len(span),
        )

    spans = (range(start, min(start + _BATCH_ROWS, count)) for start in range(0, count, _BATCH_ROWS))
    return Dataset(BatchedRows(map(batch, spans)), Origin("the input", keep_reasoning=keep_reasoning), room=_ROOM)


def _names_a_file(value: Any) -> bool:
    """A text is never opened as a file, since a model may have written it."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    like_a_path = len(value) < 1000 and re.search(r"[./\\]\w", value)
    return bool(like_a_path and (_FILE_NAME.fullmatch(value.rpartition(":\\")[2]) or os.path.isfile(value)))  # noqa: PTH113


def _from_files(given: Mapping[str, Any], keep_reasoning: bool) -> Dataset:
    paths: dict[str, list[Path]] = {}
    for name, value in given.items():
        values = [] if value is None else value if name == "references" and isinstance(value, list | tuple) else [value]
        if values and (name in ("questions", "ids", "columns") or not all(isinstance(v, os.PathLike) for v in values)):
            raise InputError(
                f"candidates is a file, so {name} cannot be given as it is. Pass the references and sources as "
                "pathlib.Path too and nothing else, or read the files and pass lists."
            )
        paths[name] = list(map(user_path, values))
    source = next(iter(paths["sources"]), None)
    return read_aligned(paths["candidates"], paths["references"], source, keep_reasoning=keep_reasoning)


def _names(columns: Any) -> list[Any]:
    if hasattr(columns, "keys"):
        return list(columns.keys())
    names = () if columns is None else getattr(columns, "column_names", getattr(columns, "columns", None))
    if names is None:
        raise InputError(f"columns is a {type(columns).__name__}. Pass a dict such as {{'topic': topics}}, or a table.")
    return list(names)


def _cell(value: Any) -> Any:
    if is_too_deep([value]):
        raise BadValue(limits.TOO_DEEP)
    if isinstance(value, list):
        return list(map(_cell, value))
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return json_safe(value.tolist() if isinstance(value, np.number | np.bool_ | np.ndarray) else value)


def as_column(name: str, values: Any) -> list[Any]:
    if isinstance(values, Set | Mapping):
        raise InputError(f"{name} is a {type(values).__name__}, whose items have no row order. Pass a list.")
    if hasattr(values, "columns") or hasattr(values, "column_names"):
        # Iterating over a table gives its column names, which would be scored as texts.
        if name == "references" and hasattr(values, "to_numpy"):
            return list(values.to_numpy())
        raise InputError(f"{name} is a whole table. Pass one of its columns.")
    return list(values) if is_sequence(values) else [values]


def is_sequence(value: Any) -> bool:
    scalar = isinstance(value, str | bytes | Set | Mapping) or getattr(value, "ndim", 1) == 0
    return not scalar and (isinstance(value, Iterable) or hasattr(value, "__getitem__"))


def plain_item(value: Any, *, outer: bool = True) -> Any:
    """An item as Python has it: Arrow scalars and arrays of no dimension unwrapped, and any sequence as a list."""
    if type(value) is str:
        return value
    if hasattr(value, "as_py"):
        return value.as_py()
    if outer and is_sequence(value):
        return [plain_item(item, outer=False) for item in value]
    return value[()] if type(value).__name__ == "ndarray" else value
