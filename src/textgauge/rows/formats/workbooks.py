"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from textgauge.core.errors import TextgaugeError
from textgauge.core.spelling import option
from textgauge.rows.column_names import find_column
from textgauge.rows.column_roles import listed
from textgauge.rows.formats.grid import HEADER_SEARCH_ROWS, Header, find_header, grid_table, note_titles
from textgauge.rows.formats.workbook_xml import ERROR_MARK, prepared
from textgauge.rows.origin import Origin
from textgauge.rows.table import RecordTable
from textgauge.rows.values import ErrorCell


def read_workbook(file: IO[bytes], origin: Origin, requested: Mapping[str, str], sheet: str | None) -> RecordTable:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _explained(origin), CalamineWorkbook.from_filelike(prepared(file, origin)) as book:
        sheets = [meta for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
        names = [meta.name for meta in sorted(sheets, key=lambda meta: meta.visible != SheetVisibleEnum.Visible)]
        best: tuple[Header, str, list[list[Any]]] | None = None
        for name in names if sheet is None else [_named_sheet(sheet, names, origin)]:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            header = find_header(rows[:HEADER_SEARCH_ROWS], requested)
            if header.width and (best is None or header[:2] > best[0][:2]):
                best = header, name, rows
            if header.fields:
                break
    if best is None:
        return RecordTable([], [])
    header, name, rows = best
    if sheet is None and len(names) > 1:
        origin.warn(f"read the sheet {name!r}, of {listed(names)}. Choose another with {option('sheet')}.")
    note_titles(rows[: header.position], origin)
    numbered = enumerate(rows[header.position :], header.position + 1)
    return grid_table(((f"row {number}", _row_as_shown(cells)) for number, cells in numbered), origin)


def _row_as_shown(cells: list[Any]) -> list[Any]:
    # One stray value far down makes a million blank rows.
    return cells[:1] if cells.count("") == len(cells) else list(map(_as_shown, cells))


def _as_shown(cell: Any) -> Any:
    """A sheet stores every number as a binary float, and shows at most 15 digits of it."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e16 else float(f"{cell:.15g}")
    if not isinstance(cell, str):
        return cell
    return ErrorCell(cell[1:]) if cell.startswith(ERROR_MARK) else cell.replace("\r\n", "\n")


def _named_sheet(sheet: str, names: list[str], origin: Origin) -> str:
    if (name := find_column(sheet, names)) is None:
        raise origin.error(f"there is no sheet {sheet!r}. Choose from: {listed(names)}.")
    return name


@contextmanager
def _explained(origin: Origin) -> Iterator[None]:
    try:
        yield
    except (TextgaugeError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    # A damaged file can make calamine panic, which does not derive from Exception.
    except BaseException as error:
        raise origin.error(
            f"this is not a workbook that can be read ({error}). It may be cut short, protected by a password, "
            "or an archive. Unpack it, or save it again as .xlsx or CSV without a password."
        ) from None
