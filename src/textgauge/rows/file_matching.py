"""Match the rows of separate files of candidates, references and sources: by id, by question or by position."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from textgauge.core.errors import InputError
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.spelling import option
from textgauge.rows.column_names import ANSWER, IMAGE_ID, find_column, listed, make_room
from textgauge.rows.column_roles import assign_roles, table_names
from textgauge.rows.dataset import row_size
from textgauge.rows.formats.wmt import DOCUMENT_COLUMNS
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable
from textgauge.rows.row_builder import RowBuilder
from textgauge.rows.spool import ITEM_BYTES, Spool
from textgauge.rows.values import as_references

_STAND_INS = {
    "candidate": ("candidate",),
    "references": ("references", "candidate"),
    "source": ("source", "question", "candidate", "references"),
}
"""For each role of a file, the fields that its texts may come from, best first."""
_TEXT_COLUMNS = "text translation caption summary transcript transcription sentence generated_text".split()

AS_LINES = "If each of its lines is a text, rename it to .txt."


@dataclass(frozen=True)
class FileRows:
    """The rows of one file, or of one of the systems in it."""

    origin: Origin
    rows: Spool[Row]
    places: Sequence[int]
    """The indexes in `rows` of this system's rows."""
    ids: Sequence[str] | None
    questions: Sequence[int] | None
    """The hash of each row's question, if every row has one."""
    system: str | None = None
    is_plain: bool = False
    """Whether the file is plain text, where blank lines at the end may be no rows."""
    may_be_partly_answered: bool = False
    """Whether ids with no candidate are left out, as COCO's annotations cover far more images than results do."""


def rows_of_lines(lines: Iterable[str], role: str, origin: Origin) -> FileRows:
    """The rows of a file of plain text, with each line in the field `role`."""
    rows = _spooled(_in_role(Row(id="", candidate=line), "candidate", role) for line in lines)
    return FileRows(origin, rows, range(len(rows)), None, None, is_plain=True)


def rows_of_table(table: RecordTable, role: str, origin: Origin) -> list[FileRows]:
    """A data file's rows, with its texts in the field `role`. There is one set for each system that it holds."""
    records, field, has_ids = _table_rows(table, role, origin)
    ids, questions, systems = [], [], []

    def noted() -> Iterator[Row]:
        for row in records:
            ids.append(row.id)
            questions.append(hash(row.question) if row.question else 0)
            systems.append(str(row.columns.get(SYSTEM_COLUMN)))
            yield _in_role(row, field, role)

    rows = _spooled(noted())
    systems_share_ids = field == role and len(set(ids)) < len(set(zip(ids, systems, strict=True))) == len(ids)
    groups: dict[str | None, list[int]] = {}
    for place, system in enumerate(systems):
        groups.setdefault(system if systems_share_ids else None, []).append(place)
    return [
        FileRows(
            origin,
            rows,
            places,
            [ids[place] for place in places] if has_ids else None,
            [questions[place] for place in places] if all(questions) else None,
            system,
            may_be_partly_answered=IMAGE_ID in table.columns,
        )
        for system, places in (groups or {None: []}).items()
    ]


def matched_rows(
    candidates: Sequence[FileRows], references: Sequence[FileRows], sources: Sequence[FileRows], systems: Sequence[str]
) -> Iterator[Row]:
    """A row for each item and set of candidates. A file's other fields and columns come along."""
    files = [*references, *sources, *candidates]
    for number, (key, places) in enumerate(_matched(files, candidates), 1):
        rows = [None if place is None else file.rows[place] for file, place in zip(files, places, strict=True)]
        shared = [row for row in rows[: -len(candidates)] if row]
        given = as_references(list(row.references) for row in rows[: len(references)] if row)
        source = rows[len(references)] if sources else None
        for index, (file, row) in enumerate(zip(candidates, rows[-len(candidates) :], strict=True)):
            if row is None:
                file.origin.count(
                    "an id of another file has no row here, so it counts as an empty answer.", f"id {key}"
                )
            own = row or Row(id="", candidate="")
            columns = {name: value for one in shared for name, value in one.columns.items() if name != SYSTEM_COLUMN}
            columns |= own.columns
            if systems:
                moved = {} if file.system else make_room(list(columns), [SYSTEM_COLUMN])
                columns = {moved.get(name, name): value for name, value in columns.items()}
                columns[SYSTEM_COLUMN] = systems[index]
            yield Row(
                id=key or str(number),
                candidate=own.candidate,
                references=given if references else own.references,
                question=_first(one.question for one in (own, *shared)),
                source=_first(one.source for one in ([source] if source else (own, *shared))),
                columns=columns,
            )


def unequal_lengths(names: Sequence[str], counts: Sequence[int]) -> InputError:
    """The error for files that are matched by position and have these different numbers of rows."""
    other = next(index for index, count in enumerate(counts) if count != counts[0])
    return InputError(
        f"{names[0]} has {counts[0]} {'line' if counts[0] == 1 else 'lines'} but {names[other]} has {counts[other]}. "
        "Put one text on each line (blank lines count), or use JSONL with ids if texts contain line breaks."
    )


def _table_rows(table: RecordTable, role: str, origin: Origin) -> tuple[Iterable[Row], str, bool]:
    """The table's rows, the field that holds its texts, and whether it has ids."""
    if not table.columns:
        raise origin.error("there are no rows. Give at least one text.")
    table, names = table_names(table, {})
    roles = assign_roles(names, {}, origin, unanswered=role != "candidate" or not find_column(ANSWER, names))
    field = next((name for name in _STAND_INS[role] if name in roles.paths or (name == "candidate" and roles.chat)), "")
    # One person's translation can be scored against another's. Beside another column, it could be that one's answer.
    if (
        not field
        and "references" in roles.paths
        and set(names) <= {"id", *roles.paths["references"], *DOCUMENT_COLUMNS}
    ):
        field = "references"
    if not field:
        column = next(filter(None, (find_column(name, names) for name in _TEXT_COLUMNS)), None)
        if column is None:
            raise origin.error(
                f"this is a data file, and no column holds the {role}. The columns are {listed(names)}. "
                f"Call one {role!r}, or give it as the data file, with {option('fields')} and {option('join')}. "
                f"{AS_LINES}"
            )
        roles, field = assign_roles(names, {"candidate": column}, origin), "candidate"
    taken = listed(roles.paths.get(field) or [str(roles.chat)])
    if taken != repr(role) and not origin.warnings:
        origin.warn(f"this is a data file, so {taken} was taken as the {role}.")
    return RowBuilder(table, roles, origin).rows(table.records), field, "id" in roles.paths


def _in_role(row: Row, field: str, role: str) -> Row:
    """The row with the texts of `field` put in the field `role`."""
    if field == role:
        return row
    texts = row.references if field == "references" else (getattr(row, field),)
    if role == "references":
        return replace(row, references=texts)
    text = next(iter(texts), None)
    return replace(row, source=text) if role == "source" else replace(row, candidate=text or "", references=())


def _matched(
    files: Sequence[FileRows], candidates: Sequence[FileRows]
) -> Iterable[tuple[str | None, Sequence[int | None]]]:
    """Each item's id, if it has one, and its place in each file."""
    ids = [file.ids for file in files if file.ids is not None]
    if len(ids) == len(files) and any(other != ids[0] for other in ids):
        return _by_id(files, candidates)
    shortest = min(len(file.places) for file in files)
    files = [_without_last_blanks(file, shortest) for file in files]
    counts = [len(file.places) for file in reversed(files)]
    if len(set(counts)) > 1:
        raise unequal_lengths([file.origin.name for file in reversed(files)], counts)
    orders = [file.places if len(ids) == len(files) else _in_order_of(file, files) for file in files]
    keys: Sequence[str | None] = [None] * counts[0]
    for file, order in reversed(list(zip(files, orders, strict=True))):
        if file.ids is not None:
            keys = list(map(dict(zip(file.places, file.ids, strict=True)).get, order))
    return zip(keys, zip(*orders, strict=True), strict=True)


def _without_last_blanks(file: FileRows, length: int) -> FileRows:
    """The file cut to `length` rows, if it is plain text and all the lines after those are blank."""
    extra = (file.rows[place] for place in file.places[length:])
    is_blank = file.is_plain and not any(row.candidate.strip() for row in extra)
    return replace(file, places=file.places[:length]) if is_blank else file


def _in_order_of(file: FileRows, files: Sequence[FileRows]) -> Sequence[int]:
    """The file's places, in the order in which the first file with questions asks them."""
    first = next((other for other in files if other.questions), file)
    if not file.questions or not first.questions or file.questions == first.questions:
        return file.places
    if sorted(file.questions) != sorted(first.questions):
        file.origin.warn(f"its questions are not those of {first.origin.name}. The rows were matched by position.")
        return file.places
    file.origin.warn(f"its rows are in another order than those of {first.origin.name}, and were matched by question.")
    waiting: dict[int, list[int]] = {}
    for question, place in reversed(list(zip(file.questions, file.places, strict=True))):
        waiting.setdefault(question, []).append(place)
    return [waiting[question].pop() for question in first.questions]


def _by_id(files: Sequence[FileRows], candidates: Sequence[FileRows]) -> Iterator[tuple[str, list[int | None]]]:
    """Each id that the first file or a candidate has, and its place in each file."""
    indexes = list(map(_places_by_id, files))
    answered = indexes[-len(candidates) :]
    for file, index in zip(files, indexes, strict=True):
        if index.keys().isdisjoint(indexes[0]):
            raise InputError(
                f"{file.origin.name} and {files[0].origin.name} have no id in common: theirs start with "
                f"{next(iter(index), '')!r} and {next(iter(indexes[0]), '')!r}. Give both the same ids, or none."
            )
    for key in dict.fromkeys(chain(indexes[0], *answered)):
        if files[0].may_be_partly_answered and not any(key in index for index in answered):
            files[0].origin.lacks("an image has no result, so it is not scored.", f"id {key}")
        else:
            yield key, [index.get(key) for index in indexes]


def _places_by_id(file: FileRows) -> dict[str, int]:
    places: dict[str, int] = {}
    for key, place in zip(file.ids or (), file.places, strict=True):
        if places.setdefault(key.strip(), place) != place:
            raise file.origin.error(
                f"the id {key!r} occurs again, so the files cannot be matched. Keep one row for each id, with several "
                "references in a list. For several samples of each id, give a data file, and add its references "
                f"with {option('join')}."
            )
    return places


def _first(texts: Iterable[str | None]) -> str | None:
    return next((text for text in texts if text is not None), None)


def _spooled(rows: Iterable[Row]) -> Spool[Row]:
    return Spool((row, row_size(row) + ITEM_BYTES) for row in rows)
