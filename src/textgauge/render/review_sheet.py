"""Records as CSV or XLSX, for people to open in a spreadsheet and for textgauge to read back."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output
from textgauge.rows.formats.review_sheet import CHECK, Cell, as_cells, headings

Records = Callable[[], Iterable[Mapping[str, Any]]]
"""Called twice: the header depends on every record."""


def write_csv(records: Records, file: TextIO, *, line_end: str = "\n") -> None:
    csv.writer(file, lineterminator=line_end).writerows(_grid(records, typed=False))


def require_new_sheet(path: Path) -> None:
    """Apart from `save_sheet`, so that a wrong name is refused before any work is done."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise SettingsError(f"{path} does not say which kind of sheet to write. End its name with .csv or .xlsx.")
    require_writable(path)


def save_sheet(records: Sequence[Mapping[str, Any]], path: Path, overwrite: bool = False) -> None:
    """Write a file of the kind that its suffix names."""
    if path.suffix.lower() == ".xlsx":
        from textgauge.render.workbook import workbook

        content = workbook(list(_grid(lambda: records, typed=True)))
    else:
        write_csv(lambda: records, text := io.StringIO(newline=""), line_end="\r\n")
        # Without the mark, Excel reads the file in the system's code page.
        content = text.getvalue().encode("utf-8-sig")
    write_output(path, content, overwrite)


def _grid(records: Records, *, typed: bool) -> Iterator[Sequence[Cell]]:
    widths: dict[str, int] = {}
    for record in records():
        for name, cells in as_cells(record, typed=typed).items():
            widths[name] = max(widths.get(name, 0), len(cells))
    widths[CHECK] = widths.pop(CHECK)
    yield [heading for name, width in widths.items() for heading in headings(name, width, typed=typed)]
    for record in records():
        row = as_cells(record, typed=typed)
        yield [cell for name, width in widths.items() for cell in [*row.get(name, ()), *[None] * width][:width]]
