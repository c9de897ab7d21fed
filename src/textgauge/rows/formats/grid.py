"""Rows of cells, from delimited text or a sheet: finding the header, and the records under it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from textgauge.rows.column_names import ANSWER, MESSAGES, field_of, fold, holds_candidates, listed
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable
from textgauge.rows.values import ErrorCell

HEADER_SEARCH_ROWS = 50


class Header(NamedTuple):
    """A row that may name the columns."""

    fields: int
    """How many fields the header names. It is 0 if the candidate is not among them."""
    width: int
    position: int


def find_header(rows: Iterable[Sequence[Any]], requested: Mapping[str, str]) -> Header:
    """The row that names the columns, which may stand below titles and comments."""
    known = {ANSWER: ANSWER, MESSAGES: MESSAGES} | {fold(name): field for field, name in requested.items()}

    def role(name: str) -> str | None:
        return known.get(fold(name)) or ("candidate" if holds_candidates(name) else field_of(name))

    best = Header(0, 0, 0)
    widest = 0
    for position, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS)):
        names = [str(cell) for cell in cells if not _is_blank(cell)]
        fields = {role(name) for name in names if len(name) < 200} - {None}
        named = len(fields) if fields & {"candidate", ANSWER, MESSAGES} else 0
        # A lone # before other names heads a column of row numbers.
        if not named and names and names[0].startswith("#") and (names[0] != "#" or len(names) == 1):
            continue
        # A title is narrower than its table, so a data row that holds the word "output" is not taken for a header.
        width = len(names)
        if width > 1 and _is_blank(cells[0]):
            width += 1  # pandas saves its index as a first column with no name.
        wider = width > widest
        if (named > best.fields and (wider or (named > 1 and not best.fields))) or (wider and not best.fields):
            best = Header(named, width, position)
        widest = max(widest, width)
    return best


def grid_table(rows: Iterator[tuple[str, Sequence[Any]]], origin: Origin) -> RecordTable:
    """The table whose header is the first of these rows, each of which comes after its place in the file."""
    place, header = next(rows, ("", []))
    names = ["" if cell is None else str(cell).strip() for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise origin.error(f"the header has {listed(repeated)} more than once. Give each column its own name.", place)
    return RecordTable([name for name in names if name], _records(rows, header, names, origin), flat=True)


def note_titles(rows: Iterable[Sequence[Any]], origin: Origin) -> None:
    """Warn of any rows above the header that are not blank."""
    if count := sum(not all(map(_is_blank, cells)) for cells in rows):
        origin.warn(f"skipped {count} title {'row' if count == 1 else 'rows'} above the header.")


def _records(
    rows: Iterator[tuple[str, Sequence[Any]]], header: Sequence[Any], names: list[str], origin: Origin
) -> Iterator[Record]:
    named = [(index, name) for index, name in enumerate(names) if name]
    unnamed = [index for index, name in enumerate(names) if not name]
    width = named[-1][0] + 1
    blank_place = None
    for place, cells in rows:
        # In a table of one column, an empty cell is an empty answer.
        if all(map(_is_unfilled, cells, chain(names, repeat("")))) and not (len(names) == len(cells) == 1):
            blank_place = blank_place or place
            continue
        if blank_place:
            origin.warn("blank rows were skipped.", blank_place)
        if cells == header and len(named) > 1:
            origin.warn("the header occurs again, as in files that were joined, and was skipped.", place)
            continue
        if cells == ["```"] and len(named) > 1:
            origin.warn("a Markdown code fence was skipped.", place)
            continue
        if len(cells) > len(names) and not all(map(_is_blank, cells[len(names) :])):
            raise origin.error(
                f"the row has {len(cells)} cells but the header has {len(names)}. "
                "Put double quotes around each text that contains the separator, or use JSONL.",
                place,
            )
        if len(cells) < width:
            origin.warn("some rows have fewer cells than the header. The rest were taken as missing.", place)
            cells = [*cells, *[None] * (width - len(cells))]
        record = {name: None if _is_blank(cells[index]) else cells[index] for index, name in named}
        for index in unnamed:
            if index < len(cells) and not _is_blank(cells[index]):
                origin.warn(f"column {index + 1} has no header, so it is called 'column_{index + 1}'.", place)
                record.setdefault(f"column_{index + 1}", cells[index])
        yield place, record


def _is_unfilled(cell: Any, column: str) -> bool:
    """Whether a cell is blank, or the error of a formula that was filled down past the last row."""
    return _is_blank(cell) or (isinstance(cell, ErrorCell) and not field_of(column))


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
