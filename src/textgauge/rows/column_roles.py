"""Decide which column holds the candidate, the references, the question, the source and the id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from textgauge.core.errors import choices
from textgauge.core.spelling import field_option, option
from textgauge.rows.column_names import (
    ALIASES,
    ANSWER,
    AS_JSON,
    CANDIDATES,
    MESSAGES,
    RETRIEVED,
    field_of,
    find_column,
    holds_candidates,
    leading_column,
    path_steps,
    reference_number,
)
from textgauge.rows.formats.exports import export_paths
from textgauge.rows.origin import Origin

_MOST_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Roles:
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
    for field, path in export_paths(columns, paths, origin).items():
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
        plain_files = f"{option('candidates')} and {option('references')} for files of plain text"
        other = "the name 'candidate' for it" if stream else plain_files
        if "references" in paths and not stream:
            other = f"{option('join')} to add it from another file"
        if any(map(holds_candidates, columns)):
            other = f"`textgauge rerank` to choose among several a row, or {option('pass_at', 1)} to score them all"
        raise origin.error(
            f"no column holds the candidate. The columns are {listed(columns)}. "
            f"Name it with {field_option('candidate')}, or use {other}.{origin.assumed()}"
        )
    return Roles(paths, chat, as_json, answer_is_candidate=not has_candidate)


def answer_taken_as(role: str, column: str) -> str:
    other = "references" if role == "candidate" else "candidate"
    return f"column {column!r} was taken as the {role}. If it holds the {other}, give {field_option(other, column)}."


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:_MOST_NAMES_SHOWN]) or "none"
    return shown if len(names) <= _MOST_NAMES_SHOWN else f"{shown} and {len(names) - _MOST_NAMES_SHOWN} more"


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
    found = [column for name in RETRIEVED if (column := find_column(name, found))] or found
    # A plain `reference` beside `reference_2` is the first of a series.
    numbered = {1 if (number := reference_number(name)) is None else number: name for name in found}
    if len(numbered) == len(found):
        return [numbered[number] for number in sorted(numbered)]
    remedy = f"Choose one with {field_option(field, found[0])}"
    if field == "references":
        remedy += f", or several with {field_option(field, ','.join(found))}"
    raise origin.error(f"columns {listed(found)} could each be the {field}. {remedy}.")
