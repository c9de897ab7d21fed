"""Records as CSV or XLSX, for people to open in a spreadsheet and for textgauge to read back."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output
from textgauge.render.csv_writer import write_excel_csv
from textgauge.rows.formats.review_sheet import CHECK, Cell, as_cells, headings


def require_new_sheet(path: Path) -> None:
    """Call it before the work starts, so that a wrong name is refused at once."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise SettingsError(f"{path} does not say which kind of sheet to write. End its name with .csv or .xlsx.")
    require_writable(path)


def save_sheet(records: Sequence[Mapping[str, Any]], path: Path, overwrite: bool = False) -> None:
    """Write a file of the kind that its suffix names."""
    if path.suffix.lower() == ".xlsx":
        from textgauge.render.workbook import workbook

        content = workbook(list(sheet_rows(lambda: records, typed=True)))
    else:
        write_excel_csv(sheet_rows(lambda: records, typed=False), file := io.BytesIO())
        content = file.getvalue()
    write_output(path, content, overwrite)


def sheet_rows(records: Callable[[], Iterable[Mapping[str, Any]]], *, typed: bool) -> Iterator[Sequence[Cell]]:
    """The headings, then the rows. `records` is called twice, since the headings depend on every record."""
    widths: dict[str, int] = {}
    for record in records():
        for name, cells in as_cells(record, typed=typed).items():
            widths[name] = max(widths.get(name, 0), len(cells))
    widths[CHECK] = widths.pop(CHECK)
    yield [heading for name, width in widths.items() for heading in headings(name, width, typed=typed)]
    for record in records():
        row = as_cells(record, typed=typed)
        yield [cell for name, width in widths.items() for cell in [*row.get(name, ()), *[None] * width][:width]]
