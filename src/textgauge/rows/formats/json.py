"""JSONL, and JSON documents in the shapes that tools write."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

from textgauge.rows import limits
from textgauge.rows.batches import batched
from textgauge.rows.column_names import ANSWER, MESSAGES, field_of, fold
from textgauge.rows.column_roles import listed
from textgauge.rows.formats.exports import document_rows
from textgauge.rows.formats.lines import BOM, line_batches
from textgauge.rows.logs import LOG_KEYS, is_log, log_records
from textgauge.rows.logs.record import Logged
from textgauge.rows.origin import Origin
from textgauge.rows.table import BatchedRecords, RecordBatch, RecordTable, spooled
from textgauge.rows.values import BadValue, SpelledFloat, is_too_deep

NOT_AN_OBJECT = 'a row must be an object, such as {"candidate": "...", "reference": "..."}.'

_GAP = re.compile(rf"[\s{BOM}]*")
# No document of objects has one object closed and the next opened without a comma between them.
_SECOND_LINE = re.compile(rf"\}}[ \t]*[\r\n][\s{BOM}]*\{{")
_TRAILING_COMMA = re.compile(r",\s*[\]}]")
_SLIPS = {
    ("```",): "Delete the Markdown code fence.",
    ("//", "/*", "#"): "Delete the comment.",
    ("'", "None", "True", "False"): "It looks printed by Python. Write it with json.dumps.",
    ("\u201c", "\u201d"): "Use straight double quotes.",
}
_PARSE_ERRORS = (ValueError, RecursionError, BadValue)


class LateColumn(Exception):
    """A line has a key that the first lines lack, which may change what the others mean."""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = next(key for key, value in pairs if members.pop(key, pairs) is pairs)
        raise BadValue(f"an object has the key {repeated!r} twice. Rename or remove one.")
    return members


_DECODER = json.JSONDecoder(parse_float=SpelledFloat, object_pairs_hook=_unique_keys, strict=False)


def read_json(
    pieces: Iterator[str],
    origin: Origin,
    *,
    named_lines: bool,
    roots: Iterable[str],
    several: bool = False,
    bare_texts: bool = False,
    one_pass: bool = False,
) -> RecordTable:
    """Read JSONL or a JSON document.

    `named_lines` says that the file's name promises JSONL. `roots` are the columns that the user asked for.

    `several` says that each row has a list of candidates, and `bare_texts` that a row may be a text and no object.
    With `one_pass`, the first lines are trusted to have every key, and reading a later one may raise `LateColumn`.
    """
    head = ""
    for piece in pieces:
        head += piece
        if len(head) > limits.MAX_ROW_CHARACTERS or _SECOND_LINE.search(head[-len(piece) - 16 :]):
            break
    first_line = re.compile(r"[^\r\n]*").match(head, _skip(head, 0))
    line = first_line[0].rstrip() if first_line else ""
    whole_object = line.startswith("{") and line.endswith("}") and _SECOND_LINE.search(head)
    pieces = chain([head], pieces)
    if whole_object or (named_lines and line.startswith("{") and len(line) > limits.MAX_ROW_CHARACTERS):
        return (_streamed_table if one_pass else _spooled_table)(_record_batches(pieces, origin, bare_texts))
    values = _document_values(_whole(pieces, origin), origin, {fold(root) for root in roots}, several, named_lines)
    return table_of_records(_records(values, origin, bare_texts))


def table_of_records(records: Iterable[tuple[str, dict[str, Any], int]]) -> RecordTable:
    """The table of records that each come with a place and a rough size."""
    return _spooled_table(
        (RecordBatch((place, record) for place, record, _ in some), sum(map(itemgetter(2), some)))
        for some in batched(records, itemgetter(2))
    )


def _spooled_table(batches: Iterable[tuple[RecordBatch, int]]) -> RecordTable:
    # Any row may bring a new key, and roles depend on all of the keys, so the records wait until the last is seen.
    columns: dict[str, None] = {}

    def noted() -> Iterator[tuple[RecordBatch, int]]:
        for records, size in batches:
            columns.update(dict.fromkeys(records.keys()))
            yield records, size

    kept = spooled(noted())
    return RecordTable(list(columns), kept)


def _streamed_table(sized_batches: Iterator[tuple[RecordBatch, int]]) -> RecordTable:
    batches = map(itemgetter(0), sized_batches)
    first = next(filter(None, batches), RecordBatch())
    columns = dict.fromkeys(first.keys())

    def checked() -> Iterator[RecordBatch]:
        yield first
        for records in batches:
            if not columns.keys() >= set(records.keys()):
                raise LateColumn
            yield records

    return RecordTable(list(columns), BatchedRecords(checked()))


def _as_row(value: Any) -> Any:
    return value if isinstance(value, dict) else {"references" if isinstance(value, list) else "candidate": value}


def _records(
    values: Iterable[tuple[str, Any, int]], origin: Origin, bare_texts: bool
) -> Iterator[tuple[str, dict[str, Any], int]]:
    for place, given, size in values:
        value = _as_row(given) if bare_texts else given
        if not isinstance(value, dict):
            raise origin.error(NOT_AN_OBJECT, place)
        if size > limits.MAX_NESTING and is_too_deep(value):
            raise origin.error(limits.TOO_DEEP, place)
        if (logged := log_records(value, origin, place)) is None:
            yield place, value, size
        else:
            yield from ((place, record, size // len(logged)) for record in logged)


def _record_batches(pieces: Iterable[str], origin: Origin, bare_texts: bool) -> Iterator[tuple[RecordBatch, int]]:
    """The records of some lines at a time, with their size."""
    first, is_plain = 1, True
    for lines in line_batches(pieces, origin):
        # A log would be parsed twice.
        if is_plain and (objects := _plain_objects(lines)) is not None:
            records = RecordBatch([(f"line {number}", record) for number, record in enumerate(objects, first)])
        else:
            values = (
                (f"line {number}", value, len(line))
                for number, line in enumerate(lines, first)
                for value in parse_values(line, origin, number)
            )
            records = RecordBatch((place, record) for place, record, _ in _records(values, origin, bare_texts))
            is_plain = bool(records) and not isinstance(records[0][1], Logged)
        yield records, sum(map(len, lines))
        first += len(lines)


def _plain_objects(lines: list[str]) -> list[dict[str, Any]] | None:
    """The lines parsed in one call. None unless each is one object, of no log, which needs no closer look."""
    text = f"[{','.join(lines)}]"
    try:
        objects: list[Any] = _DECODER.decode(text)
    except _PARSE_ERRORS:
        return None
    if len(objects) != len(lines) or set(map(type, objects)) != {dict}:
        return None
    may_be_deep = text.count("{") + text.count("[") - len(lines) >= limits.MAX_NESTING
    if may_be_deep and is_too_deep(objects, limits.MAX_NESTING + 1):
        return None
    return objects if LOG_KEYS.isdisjoint(chain.from_iterable(objects)) or not any(map(is_log, objects)) else None


def _document_values(
    text: str, origin: Origin, roots: set[str], several: bool, named_lines: bool
) -> Iterator[tuple[str, Any, int]]:
    values = parse_values(text, origin, None)
    if len(values) == 1 and isinstance(values[0], dict):
        if is_log(values[0]):
            return iter([("", values[0], len(text))])
        rows = document_rows(values[0], origin) or _rows_of_object(values[0], origin, roots, several)
        if rows == values and not named_lines and not roots and _is_by_id(values[0]):
            origin.warn("read as texts by id, as SQuAD's predictions are.")
            rows = [{"id": key, "candidate": text} for key, text in values[0].items()]
    else:
        rows = [row for value in values for row in (value if isinstance(value, list) else [value])]
    size = max(len(text) // max(len(rows), 1), limits.MAX_NESTING + 1)
    return ((f"row {number}", row, size) for number, row in enumerate(rows, 1))


def parse_values(text: str, origin: Origin, line: int | None) -> list[Any]:
    """Every value in the text. Joined files, and tools such as jq, put several in a row."""
    values = []
    end = 0
    try:
        while end < len(text) and (end := _skip(text, end)) < len(text):
            value, end = _DECODER.raw_decode(text, end)
            values.append(value)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise origin.error(
            f"this is not valid JSON ({cause}). {_remedy(text, error.pos)}", f"line {line or error.lineno}"
        ) from None
    except _PARSE_ERRORS as error:
        problems = {RecursionError: limits.TOO_DEEP, ValueError: "a number has too many digits. Put it in quotes."}
        raise origin.error(problems.get(type(error), str(error)), f"line {line}" if line else "") from None
    return values


def most_values(text: str) -> int:
    """An upper bound on the values in a JSON text, without parsing it: each follows a comma or a bracket."""
    return sum(map(text.count, ",[{"))


def _remedy(text: str, fault: int) -> str:
    # From Python 3.13, a trailing comma is reported at the comma, and before that at the bracket.
    if _TRAILING_COMMA.match(text, max(text.rfind(",", 0, fault + 1), 0)) and text.startswith((",", "]", "}"), fault):
        return "Delete the comma before the closing bracket."
    slip = next((remedy for start, remedy in _SLIPS.items() if text.startswith(start, fault)), None)
    return slip or "Mend the line, or export the file again if it was cut short."


def _skip(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _whole(pieces: Iterable[str], origin: Origin) -> str:
    kept = []
    size = values = 0
    for piece in pieces:
        size += len(piece.encode(errors="replace"))
        values += most_values(piece)
        if values > limits.MAX_DOCUMENT_VALUES:
            raise origin.error(limits.TOO_MANY_VALUES)
        if size > limits.MAX_DOCUMENT_BYTES:
            raise origin.error(limits.DOCUMENT_TOO_LARGE)
        kept.append(piece)
    return "".join(kept)


def _rows_of_object(document: dict[str, Any], origin: Origin, roots: set[str], several: bool) -> list[Any]:
    """The rows of a lone object: it is one row, or holds a column under each key, or wraps its rows."""

    def is_row(value: Any) -> bool:
        return isinstance(value, dict) and any(
            field_of(key) == "candidate" or fold(key) in (ANSWER, MESSAGES, *roots) for key in value
        )

    lists = {key: value for key, value in document.items() if value and isinstance(value, list)}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict) and "role" not in value[0]]
    if is_row(document):
        is_chat = any(fold(key) == MESSAGES and isinstance(value[0], dict) for key, value in lists.items())
        in_columns = not is_chat and not any(fold(key) in roots for key in tables)
        # One row's candidates are a list, so it takes a list of lists to make a column of them.
        if several and not any(fold(key) in roots and isinstance(value[0], list) for key, value in lists.items()):
            in_columns = False
        return (_rows_of_columns(document, origin) if in_columns else None) or [document]
    names, data = lists.get("columns", []), lists.get("data", [])
    if names and data and all(isinstance(cells, list) and len(cells) == len(names) for cells in data):
        return [dict(zip(map(str, names), cells, strict=True)) for cells in data]
    tables = [key for key in tables if any(map(is_row, lists[key]))] or tables
    if len(tables) > 1:
        raise origin.error(f"there are several lists of rows: {listed(tables)}. Save the one to score on its own.")
    if tables:
        origin.warn(f"the rows were taken from {tables[0]!r}.")
        return lists[tables[0]]
    if document and all(map(is_row, document.values())):
        return [row if "id" in map(fold, row) else {"id": key, **row} for key, row in document.items()]
    return [document]


def _is_by_id(document: dict[str, Any]) -> bool:
    """Whether an object's keys are ids, each with its text, and not the names of one row's columns."""
    has_fields = any(field_of(key) or fold(key) in (ANSWER, MESSAGES) for key in document)
    has_ids = any(map(str.isdigit, "".join(document)))
    return has_ids and not has_fields and all(text is None or isinstance(text, str) for text in document.values())


def _rows_of_columns(document: dict[str, Any], origin: Origin) -> list[Any] | None:
    columns = list(document.values())
    if all(isinstance(column, list) for column in columns):
        if len(set(map(len, columns))) > 1:
            lengths = ", ".join(f"{name!r} has {len(column)}" for name, column in document.items())
            raise origin.error(f"the columns differ in length: {lengths}. Give each one value for every row.")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]
    # By default pandas writes each column as an object keyed by the index.
    keyed = all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns)
    if keyed and all(key.isdigit() for key in columns[0]):
        return [{name: column[key] for name, column in document.items()} for key in columns[0]]
    return None
