"""Excel and OpenDocument workbooks, with each cell as the sheet shows it.

calamine reads them. It gives an error, and a formula that was never calculated, as an empty cell, and 15% as 0.15.
So such cells are replaced with texts.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import reduce
from typing import IO, Any

from textgauge.core.errors import TextgaugeError
from textgauge.core.spelling import option
from textgauge.rows import limits
from textgauge.rows.column_names import find_column, listed
from textgauge.rows.formats.grid import Header, find_header, grid_table, note_titles
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable, TableOptions
from textgauge.rows.values import ErrorCell

_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
WORKBOOK_MAGIC = (b"PK\x03\x04", _XLS_MAGIC)
_ERROR_MARK = "\ufdd0"
"""Starts the text that stands for an error cell. It is a noncharacter, which Unicode keeps for such uses."""
_NOT_CALCULATED = "#NOT-CALCULATED"

_SHEETS, _SHARED_TEXTS, _STYLES, _ODS_SHEETS = "xl/worksheets/", "xl/sharedStrings.xml", "xl/styles.xml", "content.xml"
_SHARED_CELL = re.compile(rb' t="s"[^<>]*>\s*<v>(\d{1,10})<')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vfi]')
_FAR_COLUMN = re.compile(rb' r="[A-Z]{2}')
_ROW_NUMBER = re.compile(rb'<row r="(\d+)"')

_CELL = re.compile(rb"<c ([^<>/]*+)>(<f\b[^<>]*+(?:(?<=/)>|>[^<>]*+</f>))?(?:<v>([^<>]*+)</v>|<v ?/>)?</c>")
_TYPE = re.compile(rb'\bt="(\w+)"')
_STYLE = re.compile(rb'\bs="(\d+)"')
_NO_RESULT = re.compile(rb"</f>(?:<v></v>|<v ?/>)?</c>")
_FORMAT = re.compile(rb'<numFmt numFmtId="(\d+)" formatCode="([^"]*)"')
_FORMAT_OF_STYLE = re.compile(rb'<xf\b(?:[^<>]*?\bnumFmtId="(\d+)")?')
_LITERAL = re.compile(r'&quot;.*?&quot;|".*?"|\\.')
_BUILT_IN_PERCENT = (b"9", b"10")
_ODS_ERROR = re.compile(rb'office:string-value="" calcext:value-type="error"([^<>]*+>\s*<text:p>([^<>"]*+)<)')
_ODS_PERCENT = re.compile(rb'office:value-type="percentage" office:value="([^"]*)"')


def read_workbook(file: IO[bytes], origin: Origin, options: TableOptions) -> RecordTable:
    """The sheet that was asked for, or else the first whose header names a candidate, or else the widest."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    best, name, rows = Header(0, 0, 0), "", []
    with _explained(origin):
        # Its start decides, since an .xls file may hold an archive too.
        file.seek(0)
        is_xls = file.read(len(_XLS_MAGIC)) == _XLS_MAGIC
        file = file if is_xls else _amended_archive(file, origin)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            sheets = [meta for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
            names = [meta.name for meta in sorted(sheets, key=lambda meta: meta.visible != SheetVisibleEnum.Visible)]
            for tried in names if options.sheet is None else [_named_sheet(options.sheet, names, origin)]:
                cells = book.get_sheet_by_name(tried).to_python(skip_empty_area=False)
                header = find_header(cells, options.requested)
                if (header.fields, header.width) > (best.fields, best.width):
                    best, name, rows = header, tried, cells
                if header.fields:
                    break
        if not rows:
            return RecordTable([], [])
        if is_xls:
            _amend_xls_cells(rows, file, name)
    if options.sheet is None and len(names) > 1:
        origin.warn(f"read the sheet {name!r}, of {listed(names)}. Choose another with {option('sheet')}.")
    note_titles(rows[: best.position], origin)
    numbered = enumerate(rows[best.position :], best.position + 1)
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
    return ErrorCell(cell[1:]) if cell.startswith(_ERROR_MARK) else cell.replace("\r\n", "\n")


def _named_sheet(sheet: str, names: list[str], origin: Origin) -> str:
    if (name := find_column(sheet, names)) is None:
        raise origin.error(f"there is no sheet {sheet!r}. Choose from: {listed(names)}.")
    return name


@contextmanager
def _explained(origin: Origin) -> Iterator[None]:
    """Turn any failure of the readers into an error that names the file."""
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


def _amended_archive(file: IO[bytes], origin: Origin) -> IO[bytes]:
    """A zipped workbook, if it is within the limits, with texts for the cells that calamine would misread."""
    with zipfile.ZipFile(file) as archive:
        if amended := _checked_and_amended(archive, origin):
            file = io.BytesIO()
            with zipfile.ZipFile(file, "w") as copy:
                for name in dict.fromkeys(archive.namelist()):
                    copy.writestr(name, amended.get(name) or _member(archive, name))
    return file


def _checked_and_amended(archive: zipfile.ZipFile, origin: Origin) -> dict[str, bytes]:
    """Refuse a workbook that is too large, and give the new content of each member that needs a change."""
    if (room := limits.MAX_DOCUMENT_BYTES - sum(member.file_size for member in archive.infolist())) < 0:
        raise origin.error(limits.DOCUMENT_TOO_LARGE)
    # A text that is stored once is copied by calamine for each cell that has it, until memory ends the process.
    sizes = [len(text) for text in _member(archive, _SHARED_TEXTS).split(b"</si>")]
    room += sum(sizes)
    percent = _percent_styles(_member(archive, _STYLES))
    amended = {}
    for name in archive.namelist():
        if name.startswith(_SHEETS) or name == _ODS_SHEETS:
            sheet = _member(archive, name)
            room -= sum(sizes[index] for index in map(int, _SHARED_CELL.findall(sheet)) if index < len(sizes))
            if room < 0:
                raise origin.error(limits.DOCUMENT_TOO_LARGE)
            if _spans_too_many_cells(sheet):
                raise origin.error(limits.SHEET_TOO_LARGE)
            if (new := _amended_ods(sheet) if name == _ODS_SHEETS else _amended(sheet, percent)) != sheet:
                amended[name] = new
    return amended


def _amended(sheet: bytes, percent: set[bytes]) -> bytes:
    """The XML of an .xlsx sheet with texts for errors, uncalculated formulas and cells in the `percent` styles."""

    def as_shown(cell: re.Match[bytes]) -> bytes:
        attributes, formula, value = cell.groups()
        kind = found[1] if (found := _TYPE.search(attributes)) else b"n"
        if kind == b"e" or (formula and not value and kind == b"n"):
            text = _ERROR_MARK.encode() + (value or _NOT_CALCULATED.encode())
        elif kind == b"n" and value and (style := _STYLE.search(attributes)) and style[1] in percent:
            text = _as_percent(value).encode()
        else:
            return cell[0]
        return b'<c %b t="str"><v>%b</v></c>' % (_TYPE.sub(b"", attributes), text)

    return _CELL.sub(as_shown, sheet) if percent or b' t="e"' in sheet or _NO_RESULT.search(sheet) else sheet


def _amended_ods(sheet: bytes) -> bytes:
    def percent(cell: re.Match[bytes]) -> bytes:
        return b'office:value-type="string" office:string-value="%b"' % _as_percent(cell[1]).encode()

    return _ODS_PERCENT.sub(percent, _ODS_ERROR.sub(b'office:string-value="%b\\2"\\1' % _ERROR_MARK.encode(), sheet))


def _amend_xls_cells(rows: list[list[Any]], file: IO[bytes], sheet_name: str) -> None:
    """Put texts in the cells of an .xls sheet that calamine misreads. That format has no XML to amend beforehand."""
    import xlrd

    file.seek(0)
    # Without a log of its own, it prints its remarks among the results. What it calls corruption is a sector that
    # two streams claim, which does no harm to the cells.
    with xlrd.open_workbook(
        file_contents=file.read(),
        logfile=io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    ) as book:
        formats = {key for key, found in book.format_map.items() if _shows_percent(found.format_str or "")}
        percent = {style.xf_index for style in book.xf_list if style.format_key in formats}
        sheet = book.sheet_by_name(sheet_name)
        for number, cells in enumerate(rows):
            for column, kind in enumerate(sheet.row_types(number)):
                if kind == xlrd.XL_CELL_ERROR:
                    cells[column] = _ERROR_MARK + xlrd.error_text_from_code[sheet.cell_value(number, column)]
                elif percent and kind == xlrd.XL_CELL_NUMBER and sheet.cell_xf_index(number, column) in percent:
                    cells[column] = _as_percent(sheet.cell_value(number, column))


def _shows_percent(number_format: str) -> bool:
    return "%" in _LITERAL.sub("", number_format)


def _as_percent(value: float | bytes) -> str:
    """A number as a percentage. A writer may have put a text in such a cell, which stays as it is."""
    try:
        return f"{Decimal(f'{float(value) * 100:.15g}'):f}%"
    except ValueError:
        return value.decode() if isinstance(value, bytes) else str(value)


def _percent_styles(styles: bytes) -> set[bytes]:
    """The numbers of the cell styles that show a number as a percentage."""
    formats = {key for key, code in _FORMAT.findall(styles) if _shows_percent(code.decode(errors="replace"))}
    of_cells = _FORMAT_OF_STYLE.findall(styles.partition(b"<cellXfs")[2].partition(b"</cellXfs>")[0])
    return {b"%d" % number for number, key in enumerate(of_cells) if key in formats or key in _BUILT_IN_PERCENT}


def _spans_too_many_cells(sheet: bytes) -> bool:
    """Whether the rectangle around the values is too large. calamine allocates it, and aborts if it cannot."""
    written = sheet.count(b"</c>")
    most = min(limits.MAX_SHEET_CELLS, max(limits.MAX_SPARSE_SHEET_CELLS, limits.MAX_CELLS_PER_VALUE * written))
    if not _FAR_COLUMN.search(sheet) and 26 * max(map(int, _ROW_NUMBER.findall(sheet)), default=0) <= most:
        return False
    # Cells that only have a format do not count, as calamine leaves them out.
    return _area(cell.groups() for cell in _FILLED_CELL.finditer(sheet)) > most


def _area(cells: Iterable[Sequence[bytes]]) -> int:
    width = height = 0
    for letters, row in cells:
        width = max(width, reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0))
        height = max(height, int(row))
    return width * height


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member's bytes, or none if it is absent. zipfile stops unpacking at a size only for the usual method."""
    try:
        entry = archive.getinfo(name)
    except KeyError:
        return b""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"compression method {entry.compress_type} is not a workbook's")
    with archive.open(entry) as member:
        return member.read(entry.file_size)
