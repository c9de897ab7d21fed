"""Reading JSON as models write it, and comparing two values field by field."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from textgauge.metrics.text.characters import composed
from textgauge.rows.column_names import path_steps
from textgauge.rows.values import is_too_deep

_OPENING = re.compile(r"(```+|~~~+)[ \t]*(?:json[c5l]?|javascript|js)?\s*", re.IGNORECASE)
_CLOSING = re.compile(r"\s*+(?:```+|~~~+|\Z)")
# By its label, or, without one, by opening as an object or a list of texts does.
_MEANT_AS_JSON = re.compile(r"""[`~]++[ \t]*+(?:json[ \t]*+(?:[\r\n\[{]|\Z)|[\s\[]*+\{|\s*+\[\s*+")""", re.IGNORECASE)
_MOST_FENCES = 50

FieldPath = tuple[str | int, ...]
Leaves = dict[FieldPath, tuple[bool, Any]]
"""For each field, whether its value is a boolean, and the value. Python takes true for 1, and JSON does not."""


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object from its pairs. A repeated key is refused, since parsers disagree on which value counts."""
    found = dict(pairs)
    if len(found) == len(pairs):
        return found
    for key, value in pairs:
        if found[key] != value:
            raise ValueError(f"the key {key!r:.80} has two values")
    return found


_DECODER = json.JSONDecoder(parse_constant=_refuse, object_pairs_hook=_object)


def parse(text: str, *, fences: bool) -> Any:
    """The text's value or, with `fences`, that of its first code fence of JSON. Raises ValueError."""
    try:
        return _shallow(_DECODER.decode(text.strip()))
    except (ValueError, RecursionError) as error:
        if values := _fenced_values(text) if fences else []:
            return values[0]
        raise ValueError(str(error)) from None


def _fenced_values(text: str) -> list[Any]:
    """The value in each code fence. Raises ValueError if one that is labelled or opens as JSON is broken."""
    values, end = [], 0
    for _ in range(_MOST_FENCES):
        if not (opening := _OPENING.search(text, end)):
            break
        try:
            value, end = _DECODER.raw_decode(text, opening.end())
            if not (closing := _CLOSING.match(text, end)):
                raise json.JSONDecodeError("Extra data", text, end)
            values.append(_shallow(value))
            end = closing.end()
        except (ValueError, RecursionError) as error:
            if _MEANT_AS_JSON.match(text, opening.start()):
                raise ValueError(f"a code fence is not JSON: {error}") from None
            end = opening.end()
    return values


def _shallow(value: Any) -> Any:
    if is_too_deep([value]):
        raise ValueError("it is nested too deeply")
    return value


def leaves(value: Any, only: Sequence[str] | None) -> Leaves:
    """Each value that holds no other, by its path. With `only`, those at or below these dotted paths."""
    wanted = [path_steps(composed(path)) for path in only or ()] or [[]]
    return {
        path: (isinstance(leaf, bool), _composed(leaf))
        for path, leaf in _walk(value, ())
        if any(list(map(str, path[: len(steps)])) == steps for steps in wanted)
    }


def _walk(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if not value or not isinstance(value, dict | list):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _walk(item, (*path, _composed(key)))


def _composed(value: Any) -> Any:
    return composed(value) if isinstance(value, str) else value


def agreement(candidate: Leaves, reference: Leaves) -> tuple[float, list[str]]:
    """The share of the fields in either that are equal in both, and the paths of the others."""
    paths = reference | candidate
    differing = [".".join(map(str, path)) for path in paths if candidate.get(path) != reference.get(path)]
    return 1 - len(differing) / len(paths), list(map(storable, differing))


def storable(text: str) -> str:
    """The text with lone surrogates escaped. A JSON key can hold them, and a UTF-8 file cannot."""
    return text.encode(errors="backslashreplace").decode()
