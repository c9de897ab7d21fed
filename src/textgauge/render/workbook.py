"""A review sheet as an XLSX file, made wholly in memory."""

import io
from collections.abc import Sequence
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

from textgauge.core.errors import SettingsError
from textgauge.rows.column_names import field_of
from textgauge.rows.formats.review_sheet import Cell

_XLSX_ROWS, _XLSX_COLUMNS = 1_048_576, 16_384
_TEXT_WIDTH, _OTHER_WIDTH = 48, 14


def workbook(grid: Sequence[Sequence[Cell]]) -> bytes:
    """The first row of `grid` has the headings."""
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
    draft = sheet._writer = _SheetInMemory(sheet, io.BytesIO())
    draft.write_top()
    for number, row in enumerate(grid):
        sheet.append([styled(value, column, not number) for column, value in enumerate(row)])
    ExcelWriter(book, _ArchiveOfBuffers(content := io.BytesIO(), "w", ZIP_DEFLATED)).save()
    return content.getvalue()


class _SheetInMemory(WorksheetWriter):  # type: ignore[misc]
    def cleanup(self) -> None:
        """There is no file to remove."""


class _ArchiveOfBuffers(ZipFile):
    def write(self, buffer: io.BytesIO, name: str) -> None:  # type: ignore[override]
        self.writestr(name, buffer.getvalue())
