"""Python sequences of any library as a dataset."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any, TypeVar

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.inputs.dataset import Dataset
from textgauge.inputs.origin import Origin
from textgauge.inputs.values import BadValue, NotText, as_references, as_source, as_text

T = TypeVar("T")

_REFERENCES_SHAPE = (
    " references[i] is one text, or a list of texts, for candidates[i]. "
    "If each of your lists is a whole set of references, pass list(zip(*references))."
)


def from_sequences(
    candidates: Any, references: Any = None, *, questions: Any = None, sources: Any = None, ids: Any = None
) -> Dataset:
    """Rows from parallel sequences. A bare string is one text, and `references[i]` is one text or a list."""
    if candidates is None:
        raise InputError("candidates is None. Pass a text, or a list of texts.")
    given = {"candidates": candidates, "references": references, "questions": questions, "sources": sources, "ids": ids}
    columns = {name: _column(name, value) for name, value in given.items() if value is not None}
    count = len(columns["candidates"])
    if not _is_sequence(candidates):
        # With one bare candidate, a list of texts can only be meant for it.
        for name in columns.keys() & {"references", "sources"}:
            if len(columns[name]) != 1:
                columns[name] = [columns[name]]
    for name, values in columns.items():
        if len(values) != count:
            remedy = _REFERENCES_SHAPE if name == "references" else ""
            raise InputError(f"candidates has {count} items but {name} has {len(values)}. Give one for each.{remedy}")

    def item(name: str, index: int, convert: Callable[[Any], T]) -> T:
        try:
            return convert(_plain(columns[name][index]) if name in columns else None)
        except BadValue as error:
            remedy = " Pass a string there." if isinstance(error, NotText) else ""
            raise InputError(f"Cannot use {name}[{index}]: {error}{remedy}") from None

    def rows() -> Iterator[Row]:
        for index in range(count):
            yield Row(
                id=item("ids", index, as_text) or str(index + 1),
                candidate=item("candidates", index, as_text) or "",
                references=item("references", index, lambda value: as_references((value,))),
                question=item("questions", index, as_text),
                source=item("sources", index, as_source),
            )

    return Dataset(rows(), Origin("the input"))


def _column(name: str, values: Any) -> list[Any]:
    if isinstance(values, Set | Mapping):
        raise InputError(f"{name} is a {type(values).__name__}, whose items have no row order. Pass a list.")
    if hasattr(values, "columns") or hasattr(values, "column_names"):
        # Iterating over a table gives its column names, which would be scored as texts.
        if name == "references" and hasattr(values, "to_numpy"):
            return list(values.to_numpy())
        raise InputError(f"{name} is a whole table. Pass one of its columns.")
    return list(values) if _is_sequence(values) else [values]


def _is_sequence(value: Any) -> bool:
    scalar = isinstance(value, str | bytes | Set | Mapping) or getattr(value, "ndim", 1) == 0
    return not scalar and (isinstance(value, Iterable) or hasattr(value, "__getitem__"))


def _plain(value: Any, *, outer: bool = True) -> Any:
    """An item as Python has it: Arrow scalars and arrays of no dimension unwrapped, and any sequence as a list."""
    if type(value) is str:
        return value
    if hasattr(value, "as_py"):
        return value.as_py()
    if outer and _is_sequence(value):
        return [_plain(item, outer=False) for item in value]
    return value[()] if type(value).__name__ == "ndarray" else value
