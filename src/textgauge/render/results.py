"""What jobs and edges call to show any result: as text, JSON, CSV, HTML or a plot."""

import io
import json
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable
from textgauge.core.printable import printable_cell
from textgauge.render.csv_writer import write_csv
from textgauge.render.document import Document, Page
from textgauge.render.wording import gate_notes

# Each kind of result's module in `documents`. It goes by name, so that showing one kind imports no other.
_MODULES = {
    "Result": "run",
    "Comparison": "comparison",
    "Calibration": "calibration",
    "History": "history",
    "MonitorResult": "monitor",
    "MonitorHistory": "monitor",
    "FilterResult": "filtering",
    "Reranking": "reranking",
    "TrainingResult": "training",
}


def document_of(result: Any) -> Document:
    document: Document = _module(result).document(result)
    return document


def write(result: Any, file: TextIO, format: str = "table") -> None:
    """Write a result. The formats `table` and `json` show its summary; `jsonl` and `csv` give a record a row."""
    if format == "json":
        print(json.dumps(result.summary, indent=2, ensure_ascii=False), file=file)
    elif format == "jsonl":
        for record in result.records():
            print(json.dumps(record, ensure_ascii=False), file=file)
    elif format == "csv" and _kind(result) == "Reranking":
        from textgauge.render.review_sheet import sheet_rows

        write_csv(sheet_rows(result.records, typed=False), file)
    elif format == "csv":
        write_csv(_score_rows(result), file)
    elif _is_explanation(result):
        from textgauge.render.explanation import write_explanation

        write_explanation(result, file)
    else:
        from textgauge.render.terminal import write_blocks

        document = document_of(result)
        write_blocks([*document.body(), *document.closing], file)


def write_gates(result: Any, file: TextIO) -> None:
    """Write only the verdicts, as is done on standard error when standard output has the rows."""
    from textgauge.render.terminal import write_blocks

    write_blocks(gate_notes(result.summary), file)


def as_text(result: Any) -> str:
    write(result, text := io.StringIO())
    return text.getvalue().rstrip("\n")


def as_html(result: Any) -> str:
    """A piece of HTML for a notebook, with no script."""
    from textgauge.render import explanation, html

    return explanation.explanation_html(result) if _is_explanation(result) else html.document_html(document_of(result))


def plot(result: Any) -> Any:
    """The result's main charts, as a matplotlib `Figure`."""
    from textgauge.render.plots import draw

    return draw(_module(result).plots(result))


def require_page_path(path: Path) -> None:
    """Refuse a path that no page can be written to. The suffix keeps a data file from being taken for that path."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"A report is one HTML file, and {path} is not. Give a name such as report.html.")
    require_writable(path)


def write_page(result: Any, path: Path, *, name: str = "", overwrite: bool = False) -> Page:
    """Write the result's report. `name` is what the page calls the run or the store."""
    from textgauge.render.html import page_html, save_html

    page: Page = _module(result).page(result, name)
    save_html(page_html(page), path, overwrite)
    return page


def save_explanation(explanation: Any, path: Path, overwrite: bool = False) -> None:
    """Write an explanation as a page or as a picture, whichever the path's suffix names."""
    from textgauge.render.explanation import save

    save(explanation, path, overwrite)


def _kind(result: Any) -> str:
    return next(kind.__name__ for kind in type(result).__mro__ if kind.__name__ in _MODULES)


def _is_explanation(result: Any) -> bool:
    """An explanation shows shaded texts, which no other result has, so it is not drawn from a `Document`."""
    return type(result).__name__ == "Explanation"


def _module(result: Any) -> ModuleType:
    return import_module(f"{__package__}.documents.{_MODULES[_kind(result)]}")


def _score_rows(result: Any) -> Iterator[list[object]]:
    for place, record in enumerate(result.records()):
        if place == 0:
            yield list(map(printable_cell, record))
        cells = (record | {"notes": "; ".join(record["notes"])}).values()
        yield [printable_cell(cell) if isinstance(cell, str) else cell for cell in cells]
