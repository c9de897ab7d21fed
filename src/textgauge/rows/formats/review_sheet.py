"""Cells that survive being opened and saved by a spreadsheet, and the way back from them.

A table in this form has a check column. No other table's cells are touched.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import xxhash

from textgauge.rows.column_names import field_of, holds_candidates
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable

CHECK = "textgauge_check"
Cell = str | int | float | None

# Excel keeps 32,767 UTF-16 units of a cell.
_CELL_UNITS = 32_000
_PART = re.compile(r"(.+) \[part \d+\]", re.DOTALL)
# What XML forbids or a reader drops, then the first character of each thing that reads as an escape: XLSX's, and ours.
_FRAGILE = re.compile(
    r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufeff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})|\{(?=U\+[0-9A-F]{4}\})"
)
_ESCAPE = re.compile(r"\{U\+([0-9A-F]{4})\}")
_FORMULA = re.compile(r"\s*[=+\-@]|#[A-Z][A-Z/0]+[!?]?\Z")
_SAFE_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,10}")
_BOOLEAN = re.compile(r"true|false|wahr|falsch|vrai|faux|verdadero|falso|vero|waar|onwaar", re.IGNORECASE)
_MONTH = (
    r"(?:jan|ene|gen|f[eé][bv]|m[aä]r|mrz|mrt|a[pbv]r|ma[iyg]|mei|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov"
    r"|d[eéi][cz])[^\W\d_]{0,7}+"
)
_NUMBER_OR_DATE = re.compile(rf"(?=\D*\d)(?:[\d\W]|{_MONTH}|(?<=[\d\s])(?:[ap]m?|[etz])(?![^\W\d])){{1,400}}+", re.I)


def as_cells(record: Mapping[str, Any], *, typed: bool) -> dict[str, list[Cell]]:
    """Each value as one cell, or several if it is too long, and then the check.

    `typed` says that the format can mark a cell as text. CSV cannot, so there an apostrophe does it.
    """
    plain = {name: _plain(value) for name, value in record.items()}
    return {name: _pieces(value, typed) for name, value in plain.items()} | {CHECK: [_check(plain)]}


def headings(name: str, cells: int, *, typed: bool) -> list[str]:
    """The heading of a column, and of the extra columns that hold the rest of its long texts."""
    return [_guarded(_escaped(name) + (f" [part {part + 1}]" if part else ""), typed) for part in range(cells)]


def restored(table: RecordTable, origin: Origin) -> RecordTable:
    """The table with its values as they were before `as_cells`, if they went through it."""
    if not table.flat or CHECK not in table.columns:
        return table
    parts: dict[str, list[str]] = {}
    for column in table.columns:
        name = _unguarded(column)
        if (part := _PART.fullmatch(name)) and _unescaped(part[1]) in parts:
            name = part[1]
        parts.setdefault(_unescaped(name), []).append(column)
    del parts[CHECK]
    known = {CHECK, *table.columns}

    def records() -> Iterator[Record]:
        for place, cells in table.records:
            record = {name: _joined([cells[column] for column in columns]) for name, columns in parts.items()}
            if cells[CHECK] is not None and cells[CHECK] != _check(record):
                origin.warn(
                    "a text or an id differs from the one that textgauge wrote, here and maybe in later rows. Unless "
                    "it was edited on purpose, characters were lost in saving: save the sheet as .xlsx or CSV UTF-8.",
                    place,
                )
            yield place, record | {name: cell for name, cell in cells.items() if name not in known}

    return RecordTable(list(parts), records(), flat=True, verbatim=True)


def _plain(value: Any) -> Cell:
    # A sheet keeps 15 digits of a number.
    if value is None or isinstance(value, float) or (type(value) is int and _SAFE_INTEGER.fullmatch(str(value))):
        return value
    return (value or None) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _check(record: Mapping[str, Any]) -> str:
    """A checksum of the row's texts in any order, so that columns can be added, moved and filled in."""
    texts = (
        value for name, value in record.items() if value is not None and (field_of(name) or holds_candidates(name))
    )
    digest = xxhash.xxh3_64_hexdigest("\0".join(sorted(map(str, texts))).encode(errors="surrogatepass"))
    # The letter keeps it from being taken for a number.
    return f"x{digest[:8]}"


def _pieces(value: Cell, typed: bool) -> list[Cell]:
    """A value as guarded cells that each fit in a sheet."""
    if not isinstance(value, str):
        return [value]
    text = _escaped(value)
    size = _CELL_UNITS if max(text) <= "\uffff" else _CELL_UNITS // 2
    return [_guarded(text[start : start + size], typed) for start in range(0, len(text), size)]


def _joined(cells: list[Any]) -> Any:
    if not isinstance(cells[0], str):
        return cells[0]
    return _unescaped("".join(_unguarded(str(cell)) for cell in cells if cell is not None))


def _escaped(text: str) -> str:
    return _FRAGILE.sub(lambda match: f"{{U+{ord(match[0]):04X}}}", text)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


def _guarded(text: str, typed: bool) -> str:
    """The text with an apostrophe before it, where it needs one to stay a text."""
    exposed = not typed or text.startswith("'") or text.isspace()
    return f"'{text}" if exposed and _at_risk(text) else text


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _at_risk(text) else text


def _at_risk(text: str) -> bool:
    """Whether a spreadsheet would take the text, less its leading apostrophes, for a blank, a formula or a value."""
    text = text.lstrip("'")
    if _SAFE_INTEGER.fullmatch(text):
        return False
    bare = text.strip()
    return bool(not bare or _FORMULA.match(text) or _BOOLEAN.fullmatch(bare) or _NUMBER_OR_DATE.fullmatch(bare))
