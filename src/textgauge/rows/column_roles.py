"""Decide which column holds the candidate, the references, the question, the source and the id."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from textgauge.core.errors import choices
from textgauge.core.spelling import field_option, option
from textgauge.rows.column_names import (
    ALIASES,
    ANSWER,
    AS_JSON,
    CANDIDATES,
    IMAGE_ID,
    MESSAGES,
    RETRIEVED,
    field_of,
    find_column,
    fold,
    holds_candidates,
    leading_column,
    listed,
    path_steps,
    reference_number,
)
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable, rereadable
from textgauge.rows.values import members, parsed_cell

_TOOLS_COLUMNS = {
    "Ragas's older columns": {"references": "ground_truths"},
    "COCO's results": {"candidate": "caption", "id": IMAGE_ID},
    "COCO's annotations": {"references": "captions", "id": IMAGE_ID},
    "SQuAD's predictions": {"candidate": "prediction_text"},
    "SQuAD's answers": {"references": "answers.text"},
}
"""A format applies where it has all of its columns, and no other column gives the first of its fields."""
_INPUTS, _OUTPUTS, _EXPECTED = ("inputs",), ("outputs",), ("referenceoutputs", "reference")
"""LangSmith and Azure AI group a row's values, as objects or in columns such as `inputs.query`."""
_OBJECT_COLUMNS = ("inputs", "outputs", "referenceoutputs", "answers")
_TEXT_KEYS = (ANSWER, "text", "content", "result")
_RETRIEVED = frozenset(map(fold, RETRIEVED))
_NEED_A_LOOK = _RETRIEVED.union(_OBJECT_COLUMNS)


@dataclass(frozen=True)
class Roles:
    """Where a table has each field of a row."""

    paths: Mapping[str, Sequence[str]]
    """The columns or dotted paths of each field that the file has. Only references can have several."""
    chat: str | None
    """The column of chat turns, which gives the candidate and the question where no other column does."""
    as_json: frozenset[str] = frozenset()
    """The fields whose values are to be written out as JSON."""
    answer_is_candidate: bool = False
    """Whether `answer` was taken for the candidate, for want of another column."""


def requested_columns(columns: Mapping[str, str], origin: Origin) -> dict[str, str]:
    """The user's choice of columns, under the fields' own names."""
    requested: dict[str, str] = {}
    for name, path in columns.items():
        field = field_of(name)
        if field is None:
            raise origin.error(f"{field_option(name, path)} names no field. {choices(name, ALIASES)}")
        if field in requested and field != "references":
            raise origin.error(f"{option('fields')} gives {field} both {requested[field]!r} and {path!r}. Keep one.")
        requested[field] = f"{requested[field]},{path}" if field in requested else path
    return requested


def assign_roles(
    columns: Sequence[str], requested: Mapping[str, str], origin: Origin, unanswered: bool = False, stream: bool = False
) -> Roles:
    """Match columns with fields. With `unanswered` there may be no candidate. `stream` only changes the messages."""
    as_json = frozenset(field for field, path in requested.items() if path.startswith(AS_JSON) and path not in columns)
    paths = {
        field: locate(field, path.removeprefix(AS_JSON) if field in as_json else path, columns, origin)
        for field, path in requested.items()
    }
    taken = {path for found in paths.values() for path in found}
    free = [column for column in columns if column not in taken]
    for field in ALIASES:
        if field not in paths and (found := [column for column in free if field_of(column) == field]):
            paths[field] = _without_clash(field, found, origin)
    for field, path in _tools_paths(columns, paths, origin).items():
        if field not in as_json and (field not in requested or path.startswith(f"{paths[field][0]}.")):
            paths[field] = [path]

    chat = find_column(MESSAGES, columns)
    if chat is not None and paths.get("candidate") == [chat]:
        del paths["candidate"]
    has_candidate = "candidate" in paths or chat is not None
    answer = find_column(ANSWER, free)
    # Questions need no candidates, and then an `answer` is the reference unless there is another.
    has_candidate |= unanswered and (answer is None or "references" not in paths)
    if answer is not None and not (has_candidate and "references" in paths):
        role = "references" if has_candidate else "candidate"
        paths[role] = [answer]
        # A stream may yet refuse to take it as the candidate, and says itself if it does not.
        if has_candidate or not stream:
            origin.warn(answer_taken_as(role, answer))
    elif not has_candidate:
        if any(map(holds_candidates, columns)):
            other = f"rerank to choose among several a row, or {option('pass_at', 1)} to score them all"
        elif stream:
            other = "the name 'candidate' for it"
        elif "references" in paths:
            other = f"{option('join')} to add it from another file"
        else:
            other = f"{option('candidates')} and {option('references')} for files of plain text"
        raise origin.error(
            f"no column holds the candidate. The columns are {listed(columns)}. "
            f"Name it with {field_option('candidate')}, or use {other}.{origin.assumed()}"
        )
    return Roles(paths, chat, as_json, answer_is_candidate=not has_candidate)


def answer_taken_as(role: str, column: str) -> str:
    """The warning that a column called `answer`, which could be either, was read as the candidate or the references."""
    other = "references" if role == "candidate" else "candidate"
    return f"column {column!r} was taken as the {role}. If it holds the {other}, give {field_option(other, column)}."


def locate(field: str, path: str, columns: Sequence[str], origin: Origin) -> list[str]:
    """The columns or dotted paths that the user named for one field."""
    if (column := find_column(path, columns)) is not None:
        return [column]
    if field in ("references", CANDIDATES) and "," in path:
        return [found for part in path.split(",") for found in locate(field, part.strip(), columns, origin)]
    if leading_column(path_steps(path), columns):
        return [path]
    raise origin.error(
        f"{field_option(field, path)} matches no column. Choose from: {listed(columns)}.{origin.assumed()}"
    )


def _without_clash(field: str, found: list[str], origin: Origin) -> list[str]:
    """The columns to read, of those whose names stand for one field. Only numbered references may be several."""
    found = [column for name in RETRIEVED if (column := find_column(name, found))] or found
    # A plain `reference` beside `reference_2` is the first of a series.
    numbered = {1 if (number := reference_number(name)) is None else number: name for name in found}
    if len(numbered) == len(found):
        return [numbered[number] for number in sorted(numbered)]
    remedy = f"Choose one with {field_option(field, found[0])}"
    if field == "references":
        remedy += f", or several with {field_option(field, ','.join(found))}"
    raise origin.error(f"columns {listed(found)} could each be the {field}. {remedy}.")


def values_decide_roles(columns: Sequence[str], requested: Mapping[str, str]) -> bool:
    """Whether the names alone cannot tell which of these columns hold the fields."""
    return any(fold(name) in _OBJECT_COLUMNS for name in columns) or bool(_unsettled_sources(columns, requested))


def table_names(table: RecordTable, requested: Mapping[str, str]) -> tuple[RecordTable, tuple[str, ...]]:
    """The table with all of its records still to be read, and its `usable_names`."""
    if not values_decide_roles(table.columns, requested):
        return table, tuple(table.columns)
    table = replace(table, records=rereadable(table.records))
    return table, usable_names(table.columns, lambda: (record for _, record in table.records), requested)


def usable_names(
    columns: Sequence[str], records: Callable[[], Iterable[Mapping[str, Any]]], requested: Mapping[str, str]
) -> tuple[str, ...]:
    """The names that may give a field: the columns, and the keys of the objects that a tool groups values in."""
    if _NEED_A_LOOK.isdisjoint(map(fold, columns)):
        return tuple(columns)
    # DeepEval writes both of its columns of passages, even if one was never filled in.
    unused = [name for name in _unsettled_sources(columns, requested) if all(r.get(name) is None for r in records())]
    inner = (
        f"{name}.{key}"
        for name in columns
        if fold(name) in _OBJECT_COLUMNS
        for record in records()
        for key in members(parsed_cell(record.get(name)))
    )
    return tuple(dict.fromkeys(chain((name for name in columns if name not in unused), inner)))


def _tools_paths(names: Sequence[str], known: Mapping[str, Sequence[str]], origin: Origin) -> dict[str, str]:
    """The columns that a tool's format gives, for the fields that are not `known` from the usual names."""
    formats = {"LangSmith's or Azure AI's columns": _grouped_paths(names, known)}
    for title, wanted in _TOOLS_COLUMNS.items():
        found = {field: column for field, name in wanted.items() if (column := find_column(name, names))}
        if len(found) == len(wanted) and next(iter(wanted)) not in known:
            formats[title] = {field: column for field, column in found.items() if field not in known}
    for source in known.get("source", ()):
        if tool := next((tool for name, tool in RETRIEVED.items() if fold(name) == fold(source)), None):
            formats[f"{tool}'s columns"] = {"source": source}
    for title, paths in formats.items():
        if paths:
            origin.warn(f"read as {title}: {', '.join(f'{field}={path}' for field, path in paths.items())}.")
    return {field: path for paths in reversed(formats.values()) for field, path in paths.items()}


def is_text_key(key: str) -> bool:
    """Whether an object with only this key is likely to be a wrapper around a text."""
    return field_of(key) not in (None, "id") or fold(key) in _TEXT_KEYS


def _unsettled_sources(columns: Sequence[str], requested: Mapping[str, str]) -> list[str]:
    """The columns of retrieved passages, if another column could be the source instead."""
    sources = [name for name in columns if field_of(name) == "source"]
    return [] if "source" in requested or len(sources) < 2 else [name for name in sources if fold(name) in _RETRIEVED]


def _grouped_paths(names: Sequence[str], known: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The path of each field in the groups of LangSmith or Azure AI, but for fields that are `known` elsewhere."""
    if fold(known.get("candidate", _OUTPUTS)[0].partition(".")[0]) not in (*_INPUTS, *_OUTPUTS):
        return {}
    # Azure AI's scores are a level deeper, as in `outputs.f1.f1_score`.
    split = [(fold(group), key, name) for name in names for group, _, key in [name.partition(".")] if "." not in key]

    def pick(groups: Sequence[str], *wanted: str, only: bool = False) -> str | None:
        """The first member whose key is, or stands for, one of `wanted`. Or else, with `only`, the only member."""
        inside = {key: name for group, key, name in split if group in groups and key}
        whole = [name for group, key, name in split if group in groups and not key]
        keys = sorted(inside, key=lambda key: fold(key) not in _RETRIEVED)
        named = [inside[key] for want in wanted for key in keys if want in (field_of(key), fold(key))]
        rest = list(inside.values()) or whole
        if named:
            return named[0]
        return rest[0] if only and len(rest) == 1 else None

    has_outputs = any(group in _OUTPUTS for group, _, _ in split)
    candidate = (
        pick(_OUTPUTS, "candidate", *_TEXT_KEYS, only=True) if has_outputs else pick(_INPUTS, "candidate", ANSWER)
    )
    if candidate is None and "candidate" not in known:
        return {}
    paths = {
        "candidate": candidate,
        "references": pick(_EXPECTED, "references", "candidate", *_TEXT_KEYS, only=True) or pick(_INPUTS, "references"),
        "question": pick(_INPUTS, "question", only=True),
        "source": pick(_OUTPUTS, "source") or pick(_INPUTS, "source"),
        "id": pick(_INPUTS, "id"),
    }
    # A run's id is new in every experiment, and its example's is not.
    example = find_column("example_id", names) or find_column("reference_example_id", names)
    # Where the user named a whole group, its text is meant.
    found = {
        field: path
        for field, path in paths.items()
        if path and (field not in known or path.startswith(f"{known[field][0]}."))
    }
    return found | ({"id": example} if example else {})
