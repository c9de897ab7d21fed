"""JSONL, and JSON documents in the shapes that tools write."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from textgauge.rows import limits
from textgauge.rows.column_names import ANSWER, IMAGE_ID, MESSAGES, field_of, fold, listed, path_steps
from textgauge.rows.formats.bytes_and_lines import BOM, line_batches, whole_text
from textgauge.rows.logs import LOG_KEYS, is_log, log_records
from textgauge.rows.logs.record import Logged
from textgauge.rows.origin import Origin
from textgauge.rows.records import (
    Record,
    RecordBatch,
    RecordTable,
    TableOptions,
    require_equal_lengths,
)
from textgauge.rows.spool import ITEM_BYTES, InBatches, Spool
from textgauge.rows.values import BadValue, SpelledFloat, at, is_too_deep, items, members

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
        repeated = next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        raise BadValue(f"an object has the key {repeated!r} twice. Rename or remove one.")
    return members


_DECODER = json.JSONDecoder(parse_float=SpelledFloat, object_pairs_hook=_unique_keys, strict=False)


def read_json(pieces: Iterator[str], origin: Origin, options: TableOptions, *, named_lines: bool) -> RecordTable:
    """Read JSONL or a JSON document. `named_lines` says that the file's name promises JSONL."""
    head = ""
    for piece in pieces:
        head += piece
        if len(head) > limits.MAX_ROW_CHARACTERS or _SECOND_LINE.search(head[-len(piece) - 16 :]):
            break
    line = re.split(r"[\r\n]", head[_skip(head, 0) :], maxsplit=1)[0].rstrip()
    whole_object = line.startswith("{") and line.endswith("}") and _SECOND_LINE.search(head)
    pieces = chain([head], pieces)
    if whole_object or (named_lines and line.startswith("{") and len(line) > limits.MAX_ROW_CHARACTERS):
        batches = _records_of_lines(pieces, origin, options.bare_texts)
        return _streamed_table(batches) if options.one_pass else _spooled_table(batches)

    values = parse_values(whole_text(_with_values_limited(pieces, origin), origin), origin, None)
    if len(values) != 1 or not isinstance(values[0], dict):
        rows = [row for value in values for row in (value if isinstance(value, list) else [value])]
    elif is_log(values[0]):
        return RecordTable.of(list(_records([("", values[0])], origin, bare_texts=False)))
    else:
        rows = _rows_of_export(values[0], origin) or _rows_of_object(values[0], origin, options, named_lines)
    numbered = ((f"row {number}", row) for number, row in enumerate(rows, 1))
    return RecordTable.of(list(_records(numbered, origin, options.bare_texts)))


def _spooled_table(sized_batches: Iterable[tuple[RecordBatch, int]]) -> RecordTable:
    """Any line may bring a new key, and roles depend on all of the keys, so the records wait for the last line."""
    columns: dict[str, None] = {}

    def noted() -> Iterator[tuple[RecordBatch, int]]:
        for records, size in sized_batches:
            columns.update(dict.fromkeys(records.keys()))
            yield records, size

    kept = Spool(noted())
    return RecordTable(list(columns), InBatches(kept))


def _streamed_table(sized_batches: Iterator[tuple[RecordBatch, int]]) -> RecordTable:
    """The table whose columns are the keys of its first lines. A later line with another key raises `LateColumn`."""
    batches = (records for records, _ in sized_batches)
    first = next(filter(None, batches), RecordBatch())
    columns = dict.fromkeys(first.keys())

    def checked() -> Iterator[RecordBatch]:
        yield first
        for records in batches:
            if not columns.keys() >= set(records.keys()):
                raise LateColumn
            yield records

    return RecordTable(list(columns), InBatches(checked()))


def _records(values: Iterable[tuple[str, Any]], origin: Origin, bare_texts: bool) -> Iterator[Record]:
    """A record for each value at its place, or any number for an object of a log."""
    for place, value in values:
        if not isinstance(value, dict):
            if not bare_texts:
                raise origin.error(NOT_AN_OBJECT, place)
            value = {"references" if isinstance(value, list) else "candidate": value}
        if is_too_deep(value):
            raise origin.error(limits.TOO_DEEP, place)
        if (logged := log_records(value, origin, place)) is None:
            yield place, value
        else:
            yield from ((place, record) for record in logged)


def _records_of_lines(pieces: Iterable[str], origin: Origin, bare_texts: bool) -> Iterator[tuple[RecordBatch, int]]:
    """The records of some lines at a time, with their rough size in bytes."""
    first, is_plain = 1, True
    for lines in line_batches(pieces, origin):
        # A log would be parsed twice.
        if is_plain and (objects := _plain_objects(lines)) is not None:
            records = RecordBatch([(f"line {number}", record) for number, record in enumerate(objects, first)])
        else:
            values = (
                (f"line {number}", value)
                for number, line in enumerate(lines, first)
                for value in parse_values(line, origin, number)
            )
            records = RecordBatch(_records(values, origin, bare_texts))
            is_plain = any(not isinstance(record, Logged) for _, record in records[:1])
        yield records, sum(map(len, lines)) + ITEM_BYTES * len(records)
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
    """The position after any white space and byte-order marks."""
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _with_values_limited(pieces: Iterable[str], origin: Origin) -> Iterator[str]:
    values = 0
    for piece in pieces:
        values += most_values(piece)
        if values > limits.MAX_DOCUMENT_VALUES:
            raise origin.error(limits.TOO_MANY_VALUES)
        yield piece


def _rows_of_object(document: dict[str, Any], origin: Origin, options: TableOptions, named_lines: bool) -> list[Any]:
    """The rows of a lone object: it is one row, or holds a column under each key, or wraps its rows."""
    roots = {fold(name) for path in options.requested.values() for name in (path, path_steps(path)[0])}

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
        if options.candidate_lists:
            in_columns &= any(fold(key) in roots and isinstance(value[0], list) for key, value in lists.items())
        rows = _rows_of_columns(document, origin) if in_columns else None
        return rows or [document]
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
    if not named_lines and not roots and _is_by_id(document):
        origin.warn("read as texts by id, as SQuAD's predictions are.")
        return [{"id": key, "candidate": text} for key, text in document.items()]
    return [document]


def _is_by_id(document: dict[str, Any]) -> bool:
    """Whether an object's keys are ids, each with its text, and not the names of one row's columns."""
    has_fields = any(field_of(key) or fold(key) in (ANSWER, MESSAGES) for key in document)
    has_ids = any(map(str.isdigit, "".join(document)))
    return has_ids and not has_fields and all(text is None or isinstance(text, str) for text in document.values())


def _rows_of_columns(document: dict[str, Any], origin: Origin) -> list[Any] | None:
    """The rows of an object that holds a column under each key. None if it is not one."""
    columns = list(document.values())
    if all(isinstance(column, list) for column in columns):
        require_equal_lengths(document, origin)
        return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]
    # By default pandas writes each column as an object keyed by the index.
    keyed = all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns)
    if keyed and all(key.isdigit() for key in columns[0]):
        return [{name: column[key] for name, column in document.items()} for key in columns[0]]
    return None


def _rows_of_export(document: dict[str, Any], origin: Origin) -> list[Any]:
    """The rows of a document in the format of SQuAD, COCO or DeepEval. Any other has none."""
    for title, read in (
        ("SQuAD's questions and answers", _squad_gold),
        ("COCO's captions, grouped by image", _coco_annotations),
        ("a DeepEval test run", _deepeval_run),
    ):
        if rows := list(read(document)):
            origin.warn(f"read as {title}.")
            return rows
    return []


def _squad_gold(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for article in items(document.get("data")):
        for paragraph in items(at(article, "paragraphs")):
            for asked in items(at(paragraph, "qas")):
                # The right answer to a question that cannot be answered is the empty text.
                answers = [at(answer, "text") for answer in items(at(asked, "answers"))] or [""]
                texts = {"question": at(asked, "question"), "source": at(paragraph, "context"), "references": answers}
                yield {"id": at(asked, "id"), **texts, "title": at(article, "title")}


def _coco_annotations(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    captions: dict[str, list[Any]] = {}
    for annotation in map(members, items(document.get("annotations"))):
        if IMAGE_ID in annotation and "caption" in annotation:
            captions.setdefault(str(annotation[IMAGE_ID]), []).append(annotation["caption"])
    return ({IMAGE_ID: image, "captions": texts} for image, texts in captions.items())


def _deepeval_run(document: dict[str, Any]) -> list[Any]:
    return items(at(document.get("testRunData", document), "testCases"))
