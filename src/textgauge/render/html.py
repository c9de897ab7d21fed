"""Draw documents and pages as HTML, from the templates. Every value is escaped, and nothing loads from elsewhere."""

import base64
import hashlib
import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import write_output
from textgauge.core.spec import parse_spec
from textgauge.core.version import __version__
from textgauge.metrics.registry import metric_class
from textgauge.render.document import (
    Badge,
    Cell,
    Document,
    IntervalBar,
    Number,
    Page,
    Table,
    Term,
    clipped,
    without_empty,
)
from textgauge.render.escaping import xml_text
from textgauge.render.row_listing import ListedRow, RowListing
from textgauge.render.wording import CLAIM_BADGES

_BYTES_FOR_ROWS = 3_000_000
_ROWS_AT_A_TIME = 20
_MOST_TABLE_ROWS = 40


class Card(NamedTuple):
    """One row of a table, shown large."""

    name: Term
    figure: Number
    badges: list[Badge]
    details: Sequence[tuple[str, Cell]]
    """Pairs of a heading and a cell, for the other columns."""


def render(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)


@cache
def environment() -> Environment:
    """Jinja, set up with this package's templates and their filters."""
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"kind": _kind, "cards": _cards, "columns": _columns, "bar_places": _bar_places}
    jinja.filters |= {"clipped": clipped, "thousands": "{:,}".format}
    jinja.globals |= {"most_table_rows": _MOST_TABLE_ROWS, "claim_badges": CLAIM_BADGES}
    return jinja


def document_html(document: Document) -> str:
    """A piece of HTML for a notebook, with no script."""
    return _with_controls_spelt(render("document.html", whole_page=False, blocks=[*document.body(), *document.closing]))


def page_html(page: Page) -> str:
    """A whole report: one file of a few megabytes at most, in which only its own style and script may run."""
    sections = [section._replace(blocks=without_empty(section.blocks)) for section in page.sections]
    signatures = {score.partition(".")[0]: signature for score, signature in page.signatures.items()}
    html = render(
        "report.html",
        page=page,
        sections=[section for section in sections if section.charts or section.blocks],
        listed=_listed(page.listing) if page.listing else None,
        rows_at_a_time=_ROWS_AT_A_TIME,
        signatures=signatures,
        purposes={label: _purpose(signature) or page.terms.get(label, "") for label, signature in signatures.items()},
        version=__version__,
    )
    html = _with_controls_spelt(html)
    for tag in ("style", "script"):
        # The policy comes before any of the user's text, and that text cannot hold a tag.
        code = html.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
        html = html.replace(f"{tag}-src 'none'", f"{tag}-src {policy_hash(code)}", 1)
    return html


def save_html(html: str, path: Path, overwrite: bool = False) -> None:
    write_output(path, html.encode(errors="replace"), overwrite)


def policy_hash(code: str) -> str:
    """What a Content-Security-Policy lists to let this inline style or script run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _with_controls_spelt(html: str) -> str:
    """Spell out control characters, which a browser would drop unseen. Tabs and line breaks stay."""
    return re.sub(r"[^\t\r]+", lambda stretch: xml_text(stretch[0]), html)


def _listed(listing: RowListing) -> dict[str, Any]:
    """Draw as many of the rows as there is room for, and gather what the page says about them."""
    rows: list[ListedRow] = []
    drawn, size = [], 0
    for row in listing.rows:
        cells = render("report-row.html", row=row, columns=listing.columns)
        size += len(cells.encode(errors="replace"))
        if size > _BYTES_FOR_ROWS and rows:
            break
        rows.append(row)
        drawn.append(cells)
    return {
        "rows": [drawn[i] for i in listing.sorted_places(rows)],
        "total": len(listing.columns[0].values),
        "shortened": any(text.shortened for row in rows for text in row.texts),
        "marked_by": list(dict.fromkeys(row.marked_by for row in rows if row.marked_by)),
    }


def _purpose(signature: str) -> str:
    """What a metric measures: the first paragraph of its class's docstring."""
    try:
        metric = metric_class(parse_spec(signature)[0])
    except SettingsError:
        # A summary may name a metric from a package that is not installed here.
        return ""
    return (inspect.getdoc(metric) or "").partition("\n\n")[0].replace("`", "")


def _kind(part: object) -> str:
    return type(part).__name__


def _columns(table: Table) -> list[int]:
    """The columns' order: the labels, and then the main figure with its badge and bar, so that a phone shows it."""
    columns = list(range(len(table.headings)))
    if table.main_column is None:
        return columns
    labels = columns[: next(column for column in columns if table.holds(column, Number))]
    beside = [column for kind in (Badge, IntervalBar) for column in columns if table.holds(column, kind)]
    return list(dict.fromkeys([*labels, table.main_column, *beside, *columns]))


def _cards(table: Table) -> Iterator[Card]:
    for name, *rest in table.rows:
        cells = list(zip(table.headings[1:], rest, strict=True))
        figure = next(cell for heading, cell in cells if heading == table.main and isinstance(cell, Number))
        badges = [cell for cell in rest if isinstance(cell, Badge)]
        details = [(h, cell) for h, cell in cells if h != table.main and cell and isinstance(cell, str | Number)]
        yield Card(name if isinstance(name, Term) else Term(str(name), ""), figure, badges, details)


def _bar_places(bar: IntervalBar, rows: Sequence[Sequence[Cell]]) -> list[float]:
    """Where the guide, the low end, the value and the high end lie, in percent of the cell. Empty with no value."""
    bars = [bar, *(cell for row in rows for cell in row if isinstance(cell, IntervalBar) and cell.axis == bar.axis)]
    numbers = np.array([[one.guide, one.low, one.value, one.high] for one in bars], dtype=float)
    # A bar with no interval has its value for both ends.
    own = np.where(np.isfinite(numbers[0]), numbers[0], np.nan if bar.value is None else bar.value)
    if not np.isfinite(own).all():
        return []
    known = numbers[np.isfinite(numbers)]
    shares = (own - known.min()) / np.ptp(known) if np.ptp(known) else np.full(4, 0.5)
    places: list[float] = (4 + 92 * shares).round(1).tolist()
    return places
