"""The one route from a record to a `Row`, for files, Python's sequences and tables, streams and hooks."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeVar

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.core.spelling import field_option, option
from textgauge.rows.chat import as_turns, prompt_of, split_chat, transcript
from textgauge.rows.column_names import AS_JSON, LISTS, column_value, find_column
from textgauge.rows.column_roles import Roles, assign_roles, is_text_key, table_names
from textgauge.rows.dataset import RowBatch
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordBatch, Records, RecordTable, record_batches
from textgauge.rows.spool import InBatches
from textgauge.rows.values import (
    BadValue,
    NotText,
    are_plain_texts,
    as_id,
    as_references,
    as_source,
    as_text,
    is_passage,
    json_safe,
    list_in_cell,
    members,
    parsed_cell,
)

T = TypeVar("T")

_OPENING = re.compile(r"\x00\s*+[\[{]")
# A Markdown table has spaces or hyphens beside its bars.
_BETWEEN_PASSAGES = re.compile(r"(?<=[^\s|-])\|(?=[^\s|-])")


def table_rows(
    table: RecordTable, requested: Mapping[str, str], origin: Origin, unanswered: bool = False
) -> Iterable[Row]:
    """Match the table's columns with fields, and make its rows as they are read."""
    if not table.columns and not any(table.records):
        return ()
    table, names = table_names(table, requested)
    return RowBuilder(table, assign_roles(names, requested, origin, unanswered), origin).rows(table.records)


class RowBuilder:
    """Makes the rows of one table."""

    def __init__(self, table: RecordTable, roles: Roles, origin: Origin) -> None:
        self.roles = roles
        self._origin = origin
        self._unwraps = table.flat and not table.verbatim
        self._paths = roles.paths
        self._chat = roles.chat
        self._as_json = roles.as_json
        self._used = {path for paths in roles.paths.values() for path in paths}
        # A table that was once a CSV file still has its lists as text, whatever its format is now.
        self._may_spell_lists = {path for path in self._used if table.flat or find_column(path, LISTS)}
        self._joined_by_bars = find_column("retrieval_context", table.columns)
        """DeepEval saves a data set's passages as one text, with | between them."""
        self._dotted = self._used - set(table.columns)
        self._never_found = set(self._dotted)
        self._answered = "candidate" in roles.paths
        if not self._answered and roles.chat is not None:
            self._used.add(roles.chat)

    def rows(self, records: Iterable[Record]) -> Iterable[Row]:
        """The rows of the whole table."""
        return InBatches(self._batches(records))

    def row(self, number: int, record: Record) -> Row:
        """The row of one record, whose id is `number` unless it has its own."""
        return self._batch(number, RecordBatch([record])).rows[0]

    def unusable(self, field: str, path: str, value: Any, error: BadValue, place: str) -> InputError:
        """The error for a value that cannot serve as the field."""
        problem = f"cannot use {path!r} as the {field}: {error}"
        if isinstance(error, NotText):
            problem += (
                f" Point to the text, as in {field_option(field, _path_to_text(path, value))}, "
                f"or take all of it as JSON with {field_option(field, AS_JSON + path)}."
            )
        return self._origin.error(problem, place)

    def _batches(self, records: Iterable[Record]) -> Iterator[RowBatch]:
        first = 1
        for some in filter(None, record_batches(records)):
            try:
                batch = self._batch(first, some)
            except InputError:
                # A batch is read column by column, and the earliest bad row is the one to report.
                for record in some:
                    self.row(first, record)
                raise
            yield batch
            first += len(some)
        if first > 1:
            self._finish()

    def _batch(self, first: int, records: Records) -> RowBatch:
        """The rows of some records, which are numbered from `first`."""
        candidates = self._field("candidate", records, as_text)
        questions = self._field("question", records, _as_question)
        if self._chat:
            for index, (place, record) in enumerate(records):
                if record.get(self._chat) is not None:
                    asked, candidates[index] = self._from_chat(self._chat, candidates[index], record, place)
                    questions[index] = asked if questions[index] is None else questions[index]
        ids = self._field("id", records, as_id)
        return RowBatch(
            id=ids if all(ids) else [key or str(number) for number, key in enumerate(ids, first)],
            candidate=[text or "" for text in candidates],
            references=self._references(records),
            question=questions,
            source=self._field("source", records, as_source),
            columns=records.without(self._used),
            original=[()] * len(records),
        )

    def empty_paths(self, record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Each field whose dotted path leads to no value in the record, with that path."""
        for field, paths in self._paths.items():
            for path in paths:
                if path in self._dotted and column_value(record, path) is None:
                    yield field, path

    def _finish(self) -> None:
        """Refuse what only the whole file can show to be a mistake."""
        if self._never_found:
            path = min(self._never_found)
            raise self._origin.error(f"no row has a value at {path!r}. Check the path given to {option('fields')}.")
        if self._chat is not None and not self._answered:
            raise self._origin.error(
                f"no row has an assistant turn in {self._chat!r}. "
                f"Name the generated text with {field_option('candidate')}."
            )

    def _field(self, field: str, records: Records, convert: Callable[[Any], str | None]) -> list[Any]:
        if field not in self._paths:
            return [None] * len(records)
        path = self._paths[field][0]
        return self._plain_texts(path, records) or self._converted(field, path, records, convert)

    def _references(self, records: Records) -> list[tuple[str, ...]]:
        columns: list[list[tuple[str, ...]]] = [
            list(zip(texts, strict=True))
            if (texts := self._plain_texts(path, records))
            else self._converted("references", path, records, _as_references)
            for path in self._paths.get("references", ())
        ]
        if len(columns) > 1:
            return [as_references(chain(*cells)) for cells in zip(*columns, strict=True)]
        return columns[0] if columns else [()] * len(records)

    def _plain_texts(self, path: str, records: Records) -> list[Any] | None:
        """A column's values, if each is a text that stands for itself, as most are."""
        values = records.column(path)
        if path == self._joined_by_bars or not are_plain_texts(values):
            return None
        if path in self._may_spell_lists and _OPENING.search("\0".join(["", *values])):
            return None
        self._never_found.discard(path)
        return list(values)

    def _converted(self, field: str, path: str, records: Records, convert: Callable[[Any], T]) -> list[T]:
        return [self._read(field, path, convert, record, place) for place, record in records]

    def _read(self, field: str, path: str, convert: Callable[[Any], T], record: dict[str, Any], place: str) -> T:
        """One record's value at `path`, converted for the field."""
        value = record.get(path)
        if value is None and ("." in path or "[" in path):
            value = column_value(record, path)
        if self._never_found and value is not None:
            self._never_found.discard(path)
        if field in self._as_json:
            value = json.dumps(json_safe(value), ensure_ascii=False) if isinstance(value, dict | list) else value
        elif path in self._may_spell_lists and type(value) is str and value.lstrip().startswith(("[", "{")):
            value = self._spelled_out(field, path, value, record, place)
        elif path == self._joined_by_bars and field == "source" and type(value) is str:
            value = _BETWEEN_PASSAGES.split(value)
        try:
            return convert(value)
        except BadValue as error:
            raise self.unusable(field, path, value, error, place) from None

    def _spelled_out(self, field: str, path: str, cell: str, record: dict[str, Any], place: str) -> Any:
        """What a cell stands for, if it spells out a list of texts or an object that wraps one."""
        items: list[Any] | None = list_in_cell(cell) if field in ("references", "source") else None
        if items is None and field == "source" and isinstance(passages := parsed_cell(cell), list):
            items = passages if all(map(is_passage, passages)) else None
        if items is not None:
            self._origin.warn(f"cells of {path!r} that spell out a list were read as several texts.", place)
            return items
        if not self._unwraps or "candidate" in self._as_json or (key := _wrapping_key(cell)) is None:
            return cell
        inside, whole = field_option(field, f"{path}.{key}"), field_option(field, AS_JSON + path)
        choice = f"{inside} for the text inside, or {whole} for the JSON"
        if field == "candidate" and not self._is_wrapped_by_a_tool(record):
            raise self._origin.error(f"{path!r} holds an object around a text. Give {choice}.", place)
        self._origin.warn(
            f"cells of {path!r} hold an object around a text, and the text was read. Choose with {choice}."
        )
        return parsed_cell(cell)[key]

    def _is_wrapped_by_a_tool(self, record: dict[str, Any]) -> bool:
        """Whether a tool, and not the model, put the candidate in an object. A model's JSON has a JSON reference."""
        question, reference = (record.get(self._paths.get(name, [""])[0]) for name in ("question", "references"))
        plain = reference is not None and "references" not in self._as_json and not members(parsed_cell(reference))
        return plain or _wrapping_key(question) is not None

    def _from_chat(
        self, column: str, candidate: str | None, record: dict[str, Any], place: str
    ) -> tuple[str | None, str | None]:
        """The question and the candidate of a row that has a transcript."""
        try:
            turns = as_turns(record[column])
            if turns is None and column in self._used:
                raise BadValue(
                    "it is not a list of turns, each with `role` and `content`. "
                    f"Mend it, or name the generated text with {field_option('candidate')}."
                )
            if turns is None:
                return None, candidate
            if candidate is not None or any(path in record for path in self._paths.get("candidate", ())):
                self._origin.warn(f"the candidate is {self._paths['candidate'][0]!r}, not a turn of {column!r}.")
                return prompt_of(turns), candidate
            question, candidate = split_chat(turns)
            if candidate == "":
                self._origin.count("the last assistant turn has no text or calls a tool: an empty answer.", place)
        except BadValue as error:
            raise self._origin.error(f"cannot read the chat in {column!r}: {error}", place) from None
        self._answered |= candidate is not None
        return question, candidate


def _wrapping_key(cell: Any) -> str | None:
    """The key of an object such as {"answer": "Mars"}."""
    wrapper = members(parsed_cell(cell))
    keys = [key for key, value in wrapper.items() if isinstance(value, str) and is_text_key(str(key))]
    return keys[0] if len(keys) == len(wrapper) == 1 else None


def _as_references(value: Any) -> tuple[str, ...]:
    return as_references((value,))


def _as_question(value: Any) -> str | None:
    turns = as_turns(value) if isinstance(value, list) else None
    return as_text(value) if turns is None else transcript(turns)


def _path_to_text(path: str, value: Any) -> str:
    """An example of a path that reaches a text inside this value."""
    while isinstance(value, dict | list) and value:
        steps = value if isinstance(value, dict) else {0: value[0]}
        step = next((key for key in ("text", "content", "message") if key in steps), next(iter(steps)))
        path, value = f"{path}.{step}", steps[step]
    return path
