"""Records as CSV or XLSX, for people to open in a spreadsheet and for textgauge to read back."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output, writing
from textgauge.inputs.names import field_of
from textgauge.inputs.sheet import CHECK, Cell, as_cells, headings

Records = Callable[[], Iterable[Mapping[str, Any]]]
"""Called twice: the header depends on every record."""

_XLSX_ROWS, _XLSX_COLUMNS = 1_048_576, 16_384
_TEXT_WIDTH, _OTHER_WIDTH = 48, 14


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
        with writing(path):
            content = _workbook(list(_grid(lambda: records, typed=True)))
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


def _workbook(grid: Sequence[Sequence[Cell]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    names = list(map(str, grid[0]))
    if len(grid) > _XLSX_ROWS or len(names) > _XLSX_COLUMNS:
        raise SettingsError(
            f"A sheet holds {_XLSX_ROWS:,} rows of {_XLSX_COLUMNS:,} cells. Choose fewer, or write CSV."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("review")
    sheet.freeze_panes = "B2"
    wide = [name == "reason" or field_of(name) not in (None, "id") for name in names]
    for column, name in enumerate(names):
        width = _TEXT_WIDTH if wide[column] else max(_OTHER_WIDTH, len(name) + 2)
        sheet.column_dimensions[get_column_letter(column + 1)].width = width
    bold, to_fill = Font(bold=True), PatternFill("solid", fgColor="FFF2CC")
    alignments = {wrap: Alignment(vertical="top", wrap_text=wrap) for wrap in (False, True)}

    def styled(value: Cell, column: int, is_heading: bool) -> Any:
        cell = WriteOnlyCell(sheet, value)
        cell.alignment = alignments[wide[column]]
        if isinstance(value, str):
            # The type stops openpyxl from writing a formula, and the prefix stops Excel when the cell is edited.
            cell.data_type, cell.quotePrefix = "s", True
        if is_heading:
            cell.font = bold
        if names[column] == "rating":
            cell.fill = to_fill
        return cell

    for number, row in enumerate(grid):
        sheet.append([styled(value, column, not number) for column, value in enumerate(row)])
    book.save(content := io.BytesIO())
    return content.getvalue()
