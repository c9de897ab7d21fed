"""Records as CSV or XLSX, for people to open in a spreadsheet and for textgauge to read back."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output
from textgauge.render.csv_writer import write_excel_csv
from textgauge.rows.column_names import field_of
from textgauge.rows.formats.review_sheet import CHECK, Cell, as_cells, headings

_XLSX_ROWS, _XLSX_COLUMNS = 1_048_576, 16_384
_TEXT_WIDTH, _OTHER_WIDTH = 48, 14


def require_new_sheet(path: Path) -> None:
    """Refuse a path that cannot take a sheet. Call it before the work starts."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise SettingsError(f"{path} does not say which kind of sheet to write. End its name with .csv or .xlsx.")
    require_writable(path)


def save_sheet(records: Sequence[Mapping[str, Any]], path: Path, overwrite: bool = False) -> None:
    """Write a file of the kind that its suffix names."""
    file = io.BytesIO()
    if path.suffix.lower() == ".xlsx":
        _write_xlsx(list(sheet_rows(lambda: records, typed=True)), file)
    else:
        write_excel_csv(sheet_rows(lambda: records, typed=False), file)
    write_output(path, file.getvalue(), overwrite)


def sheet_rows(records: Callable[[], Iterable[Mapping[str, Any]]], *, typed: bool) -> Iterator[Sequence[Cell]]:
    """The headings, then the rows. `records` is called twice, since the headings depend on every record."""
    widths: dict[str, int] = {}
    for record in records():
        for name, cells in as_cells(record, typed=typed).items():
            widths[name] = max(widths.get(name, 0), len(cells))
    widths[CHECK] = widths.pop(CHECK)  # It goes last.
    yield [heading for name, width in widths.items() for heading in headings(name, width, typed=typed)]
    for record in records():
        row = as_cells(record, typed=typed)
        yield [cell for name, width in widths.items() for cell in islice(chain(row.get(name, ()), repeat(None)), width)]


def _write_xlsx(grid: Sequence[Sequence[Cell]], file: io.BytesIO) -> None:
    """Write a workbook of one sheet. The first row of `grid` has the headings."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet._writer import WorksheetWriter
    from openpyxl.writer.excel import ExcelWriter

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

    # openpyxl would draft the sheet in the temporary folder, fail there with no plain error if that is full, and leave
    # the texts behind.
    draft = sheet._writer = WorksheetWriter(sheet, io.BytesIO())
    draft.cleanup = lambda: None  # There is no file to remove.
    draft.write_top()
    for number, row in enumerate(grid):
        sheet.append([styled(value, column, is_heading=number == 0) for column, value in enumerate(row)])
    ExcelWriter(book, _ArchiveOfBuffers(file, "w", ZIP_DEFLATED)).save()


class _ArchiveOfBuffers(ZipFile):
    """An archive that takes a buffer where openpyxl would give it the name of a draft file."""

    def write(self, buffer: io.BytesIO, name: str) -> None:  # type: ignore[override]
        self.writestr(name, buffer.getvalue())
