"""Records read one at a time, for streams and requests, where a bad one must not stop the rest."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any

from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.core.spelling import field_option, option
from textgauge.rows import limits
from textgauge.rows.column_names import MESSAGES, field_of, fold
from textgauge.rows.column_roles import (
    Roles,
    answer_taken_as,
    assign_roles,
    requested_columns,
    table_names,
    usable_names,
)
from textgauge.rows.dataset import REPAIRED, repaired, repaired_row
from textgauge.rows.formats.bytes_and_lines import STDIN, bounded_lines, open_blocks, suffix_of
from textgauge.rows.formats.detection import JSONL_SUFFIXES, input_origin, is_path, open_table
from textgauge.rows.formats.json import NOT_AN_OBJECT, parse_values
from textgauge.rows.in_memory import plain_record
from textgauge.rows.logs import log_records
from textgauge.rows.logs.record import Logged
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable, TableOptions
from textgauge.rows.row_builder import RowBuilder
from textgauge.rows.values import is_too_deep, json_safe, members

_SHAPES_REMEMBERED = 256
_KEPT_OF_A_LONG_LINE = 1000
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_OBJECT_LINE = re.compile(rb"^\{.*\}[ \t\r]*$", re.MULTILINE)
_DOCUMENT_START = re.compile(rb"\{$|\[\s*(?:$|[\[{])")


@dataclass(frozen=True, slots=True)
class Entry:
    """One record of an input: its row, or the reason why it gives no row."""

    number: int
    """Its position in the input, from 1."""
    record: Mapping[str, Any]
    """As the input has it, in values that JSON can hold. What is not an object stands under `unreadable`."""
    row: Row | None = None
    problem: str = ""
    """Why it must not pass a gate. A request that failed has one, and also a row, whose candidate is empty."""
    size: int = 0
    """The record's length as JSON, in characters."""


class EntryReader:
    """Turns records into entries. Columns are matched with fields anew for each set of keys."""

    def __init__(self, origin: Origin, columns: Mapping[str, str] = MappingProxyType({}), first: int = 1) -> None:
        """`columns` maps a field to a key or a dotted path. Entries are numbered from `first`."""
        self.origin = origin
        self.requested = requested_columns(columns, origin)
        self._next = first
        self.candidate_column: str | None = None
        """The column in which earlier records had their candidate. Copy it to the next reader of the same input."""
        self._answers_are_candidates = False
        self._names: tuple[str, ...] = ()
        self._verbatim = False
        self.all_keys: Callable[[], Sequence[str]] | None = None
        """Gives what `settle` needs, where the records can be read ahead. It is called only if that matters."""
        self._builder = lru_cache(_SHAPES_REMEMBERED)(self._new_builder)

    def settle(self, columns: Sequence[str]) -> None:
        """Given the keys of all the records to come, read `answer` as it is read in a whole file."""
        self.candidate_column = _candidate_column(columns)
        self._answers_are_candidates = self.candidate_column is None

    def of_record(self, record: object, place: str = "", *, flat: bool = False) -> Entry:
        """Exactly one entry. A log's object that holds no answer, or several, gives an entry with a problem."""
        first = self._next
        entries = self.of_value(record, place, flat=flat)
        if len(entries) == 1:
            return entries[0]
        self._next = first
        problem = f"this record of a log holds {len(entries)} answers where one is due. Send each answer on its own."
        return self._refused(record, self.origin.error(problem, place))

    def of_value(self, value: object, place: str = "", *, flat: bool = False) -> list[Entry]:
        """One entry for an ordinary record, and any number for an object of a log."""
        if not isinstance(value, Mapping):
            if is_too_deep([value], limits.MAX_NESTING + 1):
                return [self._refused(None, self.origin.error(limits.TOO_DEEP, place))]
            return [self._refused(value, self.origin.error(NOT_AN_OBJECT, place))]
        if isinstance(value, Logged):
            return [self._entry(value, place, flat)]
        record = None
        try:
            record = plain_record(value, self.origin, place)
            logged = log_records(record, self.origin, place)
        except InputError as error:
            return [self._refused(record, error)]
        return [self._entry(one, place, flat) for one in ([record] if logged is None else logged)]

    def of_line(self, text: str, line: int) -> list[Entry]:
        """The entries on one line of JSONL: none if it is blank. Decode bytes with `surrogateescape`."""
        if len(text) > limits.MAX_ROW_CHARACTERS:
            return [self._refused(text[:_KEPT_OF_A_LONG_LINE], self.origin.error(limits.ROW_TOO_LONG, f"line {line}"))]
        if bad := _BAD_BYTE.search(text):
            problem = (
                f"byte 0x{ord(bad[0]) & 0xFF:02X} is not valid in the file's encoding. "
                f"Write UTF-8, or give {option('encoding')}."
            )
            return [self._refused(text, self.origin.error(problem, f"line {line}"))]
        try:
            values = parse_values(text, self.origin, line)
        except InputError as error:
            return [self._refused(text, error)]
        return [entry for value in values for entry in self.of_value(value, f"line {line}")]

    def of_table(self, table: RecordTable) -> Iterator[Entry]:
        """An entry for each record. A table with no column of candidates is refused at once."""
        self.settle(table.columns)
        table, names = table_names(table, self.requested)
        self._names, self._verbatim = names if table.flat else (), table.verbatim
        if table.columns:
            self._builder(tuple(table.columns), names, table.flat)
        for place, record in table.records:
            whole = dict.fromkeys(table.columns) | record if table.flat else record
            yield self.of_record(whole, place, flat=table.flat)

    def _entry(self, record: dict[str, Any], place: str, flat: bool) -> Entry:
        try:
            builder = self._builder(
                tuple(record), self._names or usable_names(tuple(record), lambda: [record], self.requested), flat
            )
            self._refuse_gold_answer(builder.roles, record)
        except InputError as error:
            return self._refused(record, self.origin.placed(error, place))
        try:
            row = self.origin.to_score(builder.row(self._next, (place, record)))
        except InputError as error:
            return self._refused(record, error)
        failed = isinstance(record, Logged) and record.get("status") == "failed"
        problem = f"the request failed: {record['error']}" if failed else ""
        # A stream has no end at which a misspelt path could be told from values that are missing.
        for field, path in builder.empty_paths(record):
            cause = f"there is no value at {path!r}. Check the path given to {option('fields')}."
            self.origin.count(cause, place)
            if field == "candidate":
                problem = problem or str(self.origin.error(cause, place))
        return self._numbered(record, row, problem)

    def _refuse_gold_answer(self, roles: Roles, record: dict[str, Any]) -> None:
        """Refuse a record whose `answer` may be the reference, as when its generation failed. It would always pass."""
        if "candidate" in self.requested or isinstance(record, Logged):
            return
        if roles.answer_is_candidate and self.all_keys and not (self.candidate_column or self._answers_are_candidates):
            self.settle(self.all_keys())
        if not roles.answer_is_candidate:
            self.candidate_column = self.candidate_column or roles.paths.get("candidate", [roles.chat])[0]
        elif self.candidate_column:
            raise self.origin.error(f"this record has no {self.candidate_column!r}, which others have. Give it one.")
        elif not self._answers_are_candidates and "references" not in roles.paths:
            raise self.origin.error(
                "'answer' could be the generated text, or the right answer of a record whose output is missing. "
                f"Call the generated text 'candidate', or name it with {field_option('candidate', 'answer')}."
            )
        else:
            self.origin.warn(answer_taken_as("candidate", roles.paths["candidate"][0]))

    def _new_builder(self, keys: tuple[str, ...], names: tuple[str, ...], flat: bool) -> RowBuilder:
        roles = assign_roles(names, self.requested, self.origin, stream=True)
        return RowBuilder(RecordTable(keys, (), flat, self._verbatim), roles, self.origin)

    def _refused(self, value: object, error: InputError) -> Entry:
        return self._numbered(dict(value) if isinstance(value, Mapping) else {"unreadable": value}, None, str(error))

    def _numbered(self, record: dict[str, Any], row: Row | None, problem: str) -> Entry:
        """The next entry, with the checks and repairs that a dataset gives its rows."""
        number = self._next
        self._next += 1
        record = json_safe(record)
        text = json.dumps(record, ensure_ascii=False)
        if row and len(text) > limits.MAX_ROW_CHARACTERS:
            row, problem = None, str(self.origin.error(limits.ROW_TOO_LONG, f"row {number}"))
        if (mended := repaired(text)) != text:
            record = json.loads(mended)
            if row:
                self.origin.warn(REPAIRED, f"row {number}")
        return Entry(number, record, repaired_row(row) if row else None, repaired(problem), len(text))


@dataclass
class EntryStream:
    """The entries of a file of any format, a pipe or a table in memory. JSON Lines come as they are written."""

    data: Any
    """A path, or a table."""
    columns: Mapping[str, str]
    encoding: str | None
    sheet: str | None
    keep_reasoning: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.data, Iterator):
            self.data = list(self.data)  # So that it can be read again.
        self.origin = input_origin(self.data, keep_reasoning=self.keep_reasoning)
        self.is_pipe = is_path(self.data) and (str(self.data) == STDIN or not Path(self.data).is_file())
        self._reader = EntryReader(self.origin, self.columns)

    def again(self) -> "EntryStream":
        """The same input from its start."""
        return replace(self)

    def __iter__(self) -> Iterator[Entry]:
        if not is_path(self.data):
            yield from self._of_table()
            return
        with open_blocks(self.data, self.origin, live=self.is_pipe) as blocks:
            head = b""
            for block in blocks:
                head += block
                if b"\n" in head.lstrip() or len(head) > limits.MAX_ROW_CHARACTERS:
                    break
            whole = chain([head], blocks)
            yield from self._of_lines(whole) if self._has_lines(head) else self._of_table(whole)

    def _of_lines(self, blocks: Iterator[bytes]) -> Iterator[Entry]:
        self._reader.all_keys = None if self.is_pipe else self._keys_ahead
        pieces = decode_blocks(blocks, self.origin.name, self.encoding, "surrogateescape")
        for line, text in enumerate(bounded_lines(pieces), 1):
            yield from self._reader.of_line(text, line)

    def _of_table(self, blocks: Iterator[bytes] | None = None) -> Iterator[Entry]:
        options = TableOptions(requested=self._reader.requested, encoding=self.encoding, sheet=self.sheet)
        with open_table(self.data, self.origin, options, blocks) as table:
            yield from self._reader.of_table(table)

    def _keys_ahead(self) -> list[str]:
        """Read ahead for the keys of a record that has a candidate beside its `answer`, or else of the last one."""
        keys: dict[str, Any] = {}
        with open_blocks(self.data, self.origin) as blocks, suppress(InputError):
            for text in bounded_lines(decode_blocks(blocks, self.origin.name, self.encoding, "replace")):
                with suppress(ValueError, RecursionError):
                    keys = members(json.loads(text))
                if _candidate_column(list(keys)):
                    break
        return list(keys)

    def _has_lines(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes is JSONL, whose lines can be read as they come."""
        suffix = suffix_of(self.data)
        first = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0].rstrip()
        if suffix == ".json" or self.sheet is not None or _DOCUMENT_START.match(first):
            return False
        if suffix in JSONL_SUFFIXES:
            # The first line may be the bad one, as in a log that was cut from a longer one.
            return first.startswith(b"{") or bool(_OBJECT_LINE.search(head))
        return bool(_OBJECT_LINE.match(first))


def _candidate_column(columns: Sequence[str]) -> str | None:
    return next((name for name in columns if field_of(name) == "candidate" or fold(name) == MESSAGES), None)
