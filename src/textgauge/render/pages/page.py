"""A page as one HTML file, of a few megabytes at most, in which only its own style and script may run."""

import base64
import hashlib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable
from textgauge.core.spec import parse_spec
from textgauge.core.version import __version__
from textgauge.metrics.registry import metric_class
from textgauge.render.jinja import render, save_page
from textgauge.render.pages.parts import Card, Section, Verdict
from textgauge.render.pages.rows import Line, Listing
from textgauge.render.text import xml_text

_ROOM_FOR_ROWS = 3_000_000
_ROWS_AT_A_TIME = 20


@dataclass(frozen=True, kw_only=True)
class Page:
    kind: str
    subject: str
    facts: Sequence[str]
    verdict: Verdict
    cards: Sequence[Card]
    warnings: Sequence[str]
    sections: Sequence[Section]
    listing: Listing | None
    """None for a page that is made from a summary."""
    signatures: Iterable[tuple[str, str]]
    """Each score's name and signature."""
    about: Mapping[str, str] = field(default_factory=dict)
    """What each score measures that is not a registered metric's."""


def require_place(path: Path) -> None:
    """Fail before any work is done. By its name, a data file cannot be taken for the place to write to."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"A report is one HTML file, and {path} is not. Give a name such as report.html.")
    require_writable(path)


def write_page(page: Page, path: Path, overwrite: bool = False) -> None:
    html = render(
        "report.html",
        page=page,
        sections=[section for section in page.sections if section.charts or section.tables],
        listed=page.listing and _listed(page.listing),
        rows_at_a_time=_ROWS_AT_A_TIME,
        metrics=list(_described(page.signatures, page.about)),
        version=__version__,
    )
    # A browser would drop control characters unseen.
    html = re.sub(r"[^\t\r]+", lambda stretch: xml_text(stretch[0]), html)
    for tag in ("style", "script"):
        # The policy comes before any of the user's text, and that text cannot hold a tag.
        code = html.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        html = html.replace(f"{tag}-src 'none'", f"{tag}-src 'sha256-{digest}'", 1)
    save_page(html, path, overwrite)


def _listed(listing: Listing) -> dict[str, Any]:
    lines: list[Line] = []
    drawn, size = [], 0
    for line in listing.lines:
        cells = render("report-row.html", line=line, columns=listing.columns)
        if (size := size + len(cells.encode(errors="replace"))) > _ROOM_FOR_ROWS and lines:
            break
        lines.append(line)
        drawn.append(cells)
    return {
        "rows": [drawn[i] for i in listing.in_order(lines)],
        "total": len(listing.order.values),
        "marked_by": list(dict.fromkeys(line.marked_by for line in lines if line.marked_by)),
    }


def _described(signatures: Iterable[tuple[str, str]], own: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each metric's name, what it measures, and its signature."""
    for label, signature in {name.partition(".")[0]: signature for name, signature in signatures}.items():
        about = own.get(label, "")
        # A summary may name a metric from a package that is not installed here.
        with suppress(SettingsError):
            about = (inspect.getdoc(metric_class(parse_spec(signature)[0])) or "").partition("\n\n")[0]
        yield label, about.replace("`", ""), signature
