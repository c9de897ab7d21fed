"""The one model of a document, which `terminal`, `markdown`, `html` and `plots` each draw.

Every string in it is plain text, and may be the user's. Whatever draws it must escape it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from textgauge.render.charts import Chart
    from textgauge.render.row_listing import RowListing

Entry = Mapping[str, Any]
"""A result's JSON summary, or one of the dicts inside it."""
Tone = Literal["good", "bad", "caution", "unsure", "plain"]

_CHARACTERS_QUOTED = 160


@dataclass(frozen=True)
class Number:
    """A figure, already formatted. Tables align it to the right."""

    text: str
    rounded: str = ""
    """What HTML shows in its place, if that differs."""
    interval: "Number | None" = None


class Badge(NamedTuple):
    """A word or two of judgement."""

    text: str
    tone: Tone = "plain"
    optional: bool = False
    """Whether it only says that there is nothing to report, so that plain text leaves it out."""
    in_full: str = ""
    """What HTML says in place of `text`, if that differs."""


class IntervalBar(NamedTuple):
    """An interval to draw, beside a dashed line at `guide`. Plain text leaves it out."""

    low: float | None
    value: float | None
    high: float | None
    guide: float
    tone: Tone = "plain"
    axis: str = ""
    """The bars of a table that name the same axis are drawn to one scale."""


class RowsLink(NamedTuple):
    """In HTML, a link to the listed rows that have a tag."""

    text: str
    tag: str


class Term(NamedTuple):
    """A name, with a remark that a card shows."""

    text: str
    remark: str


Cell = str | Number | Badge | IntervalBar | RowsLink | Term


@dataclass(frozen=True)
class Table:
    """Rows of cells. A table with no rows is not drawn."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    main: str | None = None
    """The heading of the column that matters most. HTML puts it first, and a card shows it large."""
    grouped: bool = False
    """Whether rows with the same first cell are a group, which is named only once."""
    limit: int | None = None
    """The most rows to show as plain text."""
    quotes_rows: bool = False
    """Whether it holds the rows' own texts, which go only where the user has asked for them."""

    @property
    def main_column(self) -> int | None:
        """The place of `main`. A column of the user's labels may have the same heading, but holds no numbers."""
        named = (place for place, heading in enumerate(self.headings) if heading == self.main)
        return next((place for place in named if self.holds(place, Number)), None)

    def holds(self, column: int, kind: type) -> bool:
        """Whether any cell of the column is of that type."""
        return any(isinstance(row[column], kind) for row in self.rows)

    def first_rows(self, most: int | None) -> Iterator[Sequence[Cell]]:
        """The rows to draw. In a grouped table, a first cell that repeats the one above is blank."""
        for place, row in enumerate(self.rows[:most]):
            continues = self.grouped and place > 0 and row[0] == self.rows[place - 1][0]
            yield ["", *row[1:]] if continues else row


class Note(NamedTuple):
    """Lines of prose. A note with no lines is not drawn."""

    lines: Sequence[str]
    style: Tone | Literal["faint", "strong"] = "plain"


Block = Table | Note


class Section(NamedTuple):
    """A part of a page. It is left out if it has no charts and no blocks."""

    title: str
    lead: str
    charts: Sequence["Chart"] = ()
    blocks: Sequence[Block] = ()


class Conclusion(NamedTuple):
    """What a page says first."""

    tone: Tone
    word: str
    headline: str
    reasons: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Document:
    """What a terminal, Markdown and a notebook show of a result."""

    blocks: Sequence[Block]
    signatures: Mapping[str, str] = field(default_factory=dict)
    """By the name of a score or a metric."""
    closing: Sequence[Note] = ()
    """The verdicts or the advice. They come last, where a terminal leaves them in sight."""

    def body(self) -> list[Block]:
        """The blocks that have something to show, and then the signatures."""
        signatures = [f"signature: {signature}" for signature in dict.fromkeys(self.signatures.values())]
        return without_empty([*self.blocks, Note(signatures, "faint")])


@dataclass(frozen=True, kw_only=True)
class Page:
    """A report: the same blocks under a conclusion, with charts and the rows."""

    kind: str
    subject: str
    facts: Sequence[str]
    """Short phrases that follow the kind and the subject in the page's first line."""
    verdict: Conclusion
    cards: Sequence[Table] = ()
    """Each row of these is shown as a card."""
    warnings: Sequence[str]
    sections: Sequence[Section]
    listing: "RowListing | None" = None
    signatures: Mapping[str, str]
    terms: Mapping[str, str] = field(default_factory=dict)
    """What the page's technical words mean, and those of its scores that no registered metric describes."""


class PlainTable(NamedTuple):
    """A table as strings, for a terminal and Markdown."""

    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    """Whether each column holds numbers."""
    footnote: str


def without_empty(blocks: Sequence[Block]) -> list[Block]:
    return [block for block in blocks if (block.rows if isinstance(block, Table) else block.lines)]


def plain_table(table: Table) -> PlainTable:
    """Turn the cells into strings, without bars. If only the main column has intervals, they get their own column."""
    rows = list(table.first_rows(table.limit))
    columns = list(zip(*rows, strict=True))
    with_intervals = [place for place, cells in enumerate(columns) if any(map(_interval, cells))]
    headings, texts, numeric = [], [], []
    for place, cells in enumerate(columns):
        if table.holds(place, IntervalBar):
            continue
        if with_intervals == [place] and place == table.main_column:
            headings += [table.headings[place], "95% interval"]
            texts.append([cell.text for cell in cells])
            texts.append([_interval(cell) or "-" for cell in cells])
            numeric += [True, True]
        else:
            headings.append(table.headings[place])
            texts.append([clipped(_plain(cell)) if table.quotes_rows else _plain(cell) for cell in cells])
            numeric.append(table.holds(place, Number))
    more = len(table.rows) - len(rows)
    footnote = f"... and {more:,} more, which the JSON summary has." if more else ""
    return PlainTable(headings, [list(row) for row in zip(*texts, strict=True)], numeric, footnote)


def clipped(text: str, most: int = _CHARACTERS_QUOTED) -> str:
    """The text on one line, cut after `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[:most]}…"


def _interval(cell: Cell) -> str:
    return cell.interval.text if isinstance(cell, Number) and cell.interval else ""


def _plain(cell: Cell) -> str:
    match cell:
        case str():
            return cell
        case Number(text, interval=Number(ends)):
            return f"{text} ({ends})"
        case IntervalBar() | Badge(optional=True):
            return ""
        case _:
            return cell.text
