"""Records read one at a time, for streams and requests, where a bad one must not stop the rest."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from types import MappingProxyType
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.inputs import limits
from textgauge.inputs.dataset import repaired
from textgauge.inputs.files import open_table
from textgauge.inputs.json_format import parse_values
from textgauge.inputs.origin import Origin, Table
from textgauge.inputs.records import RowBuilder
from textgauge.inputs.roles import assign_roles, requested_columns
from textgauge.inputs.streams import open_blocks, origin_of
from textgauge.inputs.text import decode, split_lines
from textgauge.inputs.values import is_too_deep, json_safe

_SHAPES_REMEMBERED = 256
_NOT_AN_OBJECT = 'a row must be an object, such as {"candidate": "...", "reference": "..."}.'


@dataclass(frozen=True, slots=True)
class Entry:
    """One record of an input: a row, or the reason why it is none."""

    number: int
    """From 1."""
    record: Mapping[str, Any]
    """As the input has it, in values that JSON can hold. What is not an object stands under `unreadable`."""
    row: Row | None = None
    problem: str = ""


class EntryReader:
    """Each record's own keys decide which of them is which field."""

    def __init__(self, origin: Origin, columns: Mapping[str, str] = MappingProxyType({}), first: int = 1) -> None:
        """`columns` maps a field to a key or a dotted path. Entries are numbered from `first`."""
        self.origin = origin
        self.requested = requested_columns(columns, origin)
        self._numbers = count(first)
        self._builder = lru_cache(_SHAPES_REMEMBERED)(self._new_builder)

    def of_record(self, record: object, place: str = "", *, flat: bool = False) -> Entry:
        number = next(self._numbers)
        if not isinstance(record, Mapping):
            return self._unreadable(number, str(record), self.origin.error(_NOT_AN_OBJECT, place))
        record = {str(key): value for key, value in record.items()}
        if is_too_deep(record):
            return self._unreadable(number, None, self.origin.error(limits.TOO_DEEP, place))
        try:
            row = self._builder(tuple(record), flat).row(number, place, record)
        except InputError as error:
            return Entry(number, json_safe(record), problem=str(error))
        return Entry(number, json_safe(record), _repaired(row))

    def of_line(self, text: str, line: int) -> list[Entry]:
        """The entries on one line of JSONL: none if it is blank."""
        try:
            values = parse_values(text, self.origin, line)
        except InputError as error:
            return [self._unreadable(next(self._numbers), text, error)]
        return [self.of_record(value, f"line {line}") for value in values]

    def of_table(self, table: Table) -> Iterator[Entry]:
        """A table's columns are known at once, so one that has no candidates is refused."""
        if table.columns:
            self._builder(tuple(table.columns), table.flat)
        for place, record in table.records:
            whole = dict.fromkeys(table.columns) | record if table.flat else record
            yield self.of_record(whole, place, flat=table.flat)

    def _new_builder(self, keys: tuple[str, ...], flat: bool) -> RowBuilder:
        return RowBuilder(Table(keys, (), flat), assign_roles(keys, self.requested, self.origin), self.origin)

    def _unreadable(self, number: int, text: str | None, error: InputError) -> Entry:
        return Entry(number, {"unreadable": text}, problem=str(error))


class EntryStream:
    """The entries of a file of any format, or of a pipe. JSON Lines come as they are written."""

    def __init__(self, path: Path, columns: Mapping[str, str], encoding: str | None, sheet: str | None) -> None:
        self._path, self._encoding, self._sheet = path, encoding, sheet
        self.origin = origin_of(path)
        self._reader = EntryReader(self.origin, columns)

    def __iter__(self) -> Iterator[Entry]:
        live = not self._path.is_file()
        with open_blocks(self._path, self.origin, live=live) as blocks:
            head = b""
            for block in blocks:
                head += block
                if b"\n" in head.lstrip() or len(head) > limits.MAX_ROW_CHARACTERS:
                    break
            whole = chain([head], blocks)
            if self._has_lines(head):
                # Guessing an encoding would hold a pipe's rows back until enough of them had come.
                pieces = decode(whole, self.origin, self._encoding or ("utf-8" if live else None))
                for line, text in enumerate(split_lines(pieces, self.origin), 1):
                    yield from self._reader.of_line(text, line)
            else:
                requested = self._reader.requested
                with open_table(self._path, self.origin, requested, self._encoding, self._sheet, blocks=whole) as table:
                    yield from self._reader.of_table(table)

    def _has_lines(self, head: bytes) -> bool:
        suffix = Path(self._path.name.lower().removesuffix(".gz")).suffix
        first = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0].rstrip()
        if suffix == ".json" or self._sheet is not None or not first.startswith(b"{"):
            return False
        return first.endswith(b"}") or (suffix in (".jsonl", ".ndjson") and first != b"{")


def _repaired(row: Row) -> Row:
    fields = [row.id, row.candidate, row.references, row.question, row.source, row.columns]
    text = json.dumps(fields, ensure_ascii=False)
    if (mended := repaired(text)) == text:
        return row
    key, candidate, references, question, source, columns = json.loads(mended)
    texts = {"id": key, "candidate": candidate, "question": question, "source": source}
    return replace(row, **texts, references=tuple(references), columns=columns)
