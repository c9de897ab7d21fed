"""Single values, from any format, as texts, ids, numbers, or something that JSON can hold."""

import ast
import datetime
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np

from textgauge.core.rows import JoinedPassages
from textgauge.rows import limits

_PASSAGE_KEYS = ("text", "content", "page_content", "pageContent", "passage", "chunk", "snippet", "context", "document")

_YES = "true t yes y pass passed correct right good ok accept accepted success up thumbsup 👍 ✅ ✓ ✔"
_NO = "false f no n fail failed incorrect wrong bad reject rejected failure down thumbsdown 👎 ❌ ✗ ✘"
_MISSING = ("", "na", "n/a", "<na>", "nan", "none", "null")
_WORDS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0) | dict.fromkeys(_MISSING)
# Skin tones and the emoji selector change how a mark looks, and not what it says.
_DECORATION = re.compile("[\\s_\\-\ufe0f\U0001f3fb-\U0001f3ff]")
_PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?")
# Each way of writing a number that is not plain, with its marks for thousands and for the decimal point.
_STYLES = (
    (re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"), ",", "."),
    (re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"), ".", ","),
    (re.compile(r"[+-]?([1-9]\d{0,2}( \d{3})+([.,]\d+)?|\d*,\d+(e[+-]?\d+)?)"), " ", ","),
)


class BadValue(Exception):
    """A value that cannot be used. Whoever knows its file and row turns this into an `InputError`."""


class NotText(BadValue):
    """A list or an object stands where one text is due."""

    def __init__(self, value: Any) -> None:
        kind = "an object" if isinstance(value, Mapping) else f"a {type(value).__name__}"
        super().__init__(f"it holds {kind} where a text is due.")
        self.value = value


class SpelledFloat(float):
    """A JSON number that remembers its spelling, as the answer 1.50 is not the text 1.5."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


class ErrorCell(str):
    """What a spreadsheet shows where a formula gave no value, such as #N/A."""


def as_text(value: Any) -> str | None:
    """The text that a person would see for this value, or None if it is missing."""
    text = value if type(value) is str else _spelled(value)
    return None if text is None else _within_limit(text)


def _within_limit(text: str) -> str:
    if len(text) > limits.MAX_TEXT_CHARACTERS:
        raise BadValue(
            f"a text of {len(text):,} characters exceeds the limit of {limits.MAX_TEXT_CHARACTERS:,}. "
            "Split or shorten it."
        )
    return text


def are_plain_texts(values: Sequence[Any]) -> bool:
    """Whether `as_text` would give each of them back as it is."""
    return set(map(type, values)) == {str} and max(map(len, values)) <= limits.MAX_TEXT_CHARACTERS


def as_id(value: Any) -> str | None:
    """The value as an id. 12.0 gives "12", since pandas writes whole numbers so once one is missing."""
    whole = isinstance(value, SpelledFloat) and value.spelling.endswith(".0")
    return as_text(float(value) if whole else value)


def as_references(values: Iterable[Any]) -> tuple[str, ...]:
    """The references among values that are each one text or a list. Blanks beside a real reference are filler."""
    texts = [
        text
        for value in values
        for item in (value if isinstance(value, list) else (value,))
        if (text := as_text(item)) is not None
    ]
    return tuple(filter(str.strip, texts)) or tuple(texts[:1])


def as_source(value: Any) -> str | None:
    """One text, or several passages joined by blank lines. No passages make the empty text: nothing was retrieved."""
    if not isinstance(value, list):
        return as_text(value)
    return _within_limit(JoinedPassages.of(list(map(_passage, value))))


def is_passage(value: Any) -> bool:
    """Whether it is an object that holds a passage's text."""
    return any(key in members(value) for key in _PASSAGE_KEYS)


def _passage(value: Any) -> str | None:
    """The text of a passage, which a retriever may give as an object with an id and a score."""
    return as_text(next((value[key] for key in _PASSAGE_KEYS if key in members(value)), value))


def at(value: Any, *keys: str) -> Any:
    """The value under these keys, or None where the data has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    """The value if it is a list, and otherwise an empty one."""
    return value if isinstance(value, list) else []


def members(value: Any) -> dict[str, Any]:
    """The value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def json_safe(value: Any) -> Any:
    """The value in types that JSON can hold. NaN and infinity become None."""
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if _is_pandas_null(value):
        return None
    if isinstance(value, np.number | np.bool_):
        return json_safe(float(value) if isinstance(value, np.floating) else value.item())
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def is_too_deep(value: Any, levels: int = limits.MAX_NESTING) -> bool:
    """Whether a list or an object is nested more than so many levels."""
    level = [value]
    for _ in range(levels):
        level = [
            item
            for parent in level
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, dict | list | tuple)
        ]
        if not level:
            return False
    return True


def parsed_cell(cell: Any) -> Any:
    """The object or list that a text spells out in JSON, or as Python prints it. Otherwise the value itself."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("{", "[")):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=SpelledFloat)
    # pandas saves values as Python prints them. A syntax tree is many times its text's size, hence the bound.
    if text.startswith(("{'", "[{'")) and len(text) <= limits.MAX_TEXT_CHARACTERS:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
    return cell


_ESCAPE = r"""\\[\\'"nrtxuU]"""
_ITEM = re.compile(rf"""'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+"|None|nan""")
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:[,\s]++|(?=\])))*+\]")


def list_in_cell(cell: Any) -> list[str | None] | None:
    """The list of texts that a cell spells out in JSON, or as Python or NumPy print one."""
    if not isinstance(cell, str) or not (cell := cell.strip()).startswith("["):
        return None
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        if not _LIST.fullmatch(cell):
            return None
        try:
            # NumPy prints no commas, so evaluating the whole list would join its texts into one.
            items = [None if item == "nan" else ast.literal_eval(item) for item in _ITEM.findall(cell)]
        except (ValueError, SyntaxError):
            return None
    return list(items) if all(item is None or isinstance(item, str) for item in items) else None


def _is_pandas_null(value: Any) -> bool:
    # By name, since importing pandas is slow and it may not be installed.
    return type(value).__name__ in ("NAType", "NaTType")


def _spelled(value: Any) -> str | None:
    """The text for a value that is not a plain string."""
    if value is None or _is_pandas_null(value):
        return None
    if isinstance(value, ErrorCell):
        raise BadValue(f"the cell holds the error {value}. Mend or clear it, and save the file from a spreadsheet.")
    if isinstance(value, SpelledFloat):
        return value.spelling
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadValue("it holds bytes that are not UTF-8. Decode them to text first.") from None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer | Decimal | datetime.timedelta | np.datetime64 | UUID):
        return str(value)
    raise NotText(value)


def as_number(value: object) -> float | None:
    """The number in a cell: 1 for yes and 0 for no, 0.8 for `80%`, 4.5 for `4,5`. None if it is missing.

    Raises:
        ValueError: With the value and the remedy, as sentences for the caller to put after the file and the row.
    """
    try:
        number = float(value) if isinstance(value, Real | Decimal) else _written_number(str(value))
    except OverflowError:
        number = math.inf
    if number is not None and math.isinf(number):
        raise ValueError("the number is infinite. Give a finite one, or leave it empty.")
    return None if number is None or math.isnan(number) else number


def _written_number(cell: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell).strip().casefold().replace("\u2212", "-")
    if (word := _DECORATION.sub("", text)) in _WORDS:
        return _WORDS[word]
    digits, scale = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    if _PLAIN.fullmatch(digits):
        return float(digits) / scale
    readings = [
        float(digits.replace(group, "").replace(point, "."))
        for style, group, point in _STYLES
        if style.fullmatch(digits)
    ]
    if len(readings) > 1:
        raise ValueError(f"{cell!r} could be {readings[0]:g} or {readings[1]:g}. Write one of those.")
    if not readings and cell.startswith("#"):
        raise ValueError(f"{cell[:60]!r} is a spreadsheet's error. Write a number there, or leave it empty.")
    if not readings:
        raise ValueError(
            f"{cell[:60]!r} is neither a number nor a yes/no label. Write a number, true or false, or leave it empty."
        )
    return readings[0] / scale
