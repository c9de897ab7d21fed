"""Checking and amending the XML of a zipped workbook before calamine reads it."""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from typing import IO

from textgauge.rows import limits
from textgauge.rows.origin import Origin

ERROR_MARK = "\ufdd0"
"""Starts the text that stands for an error cell. It is a noncharacter, which Unicode keeps for such uses."""
NOT_CALCULATED = "#NOT-CALCULATED"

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
_LITERAL = re.compile(rb"&quot;.*?&quot;|\\.")
_BUILT_IN_PERCENT = (b"9", b"10")
_ODS_ERROR = re.compile(rb'office:string-value="" calcext:value-type="error"([^<>]*+>\s*<text:p>([^<>"]*+)<)')
_ODS_PERCENT = re.compile(rb'office:value-type="percentage" office:value="([^"]*)"')


def prepared(file: IO[bytes], origin: Origin) -> IO[bytes]:
    """The workbook, if it is within the limits, with texts for the cells that calamine would misread.

    It gives an error and a formula that was never calculated as an empty cell, and 15% as 0.15.
    """
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if amended := _checked_and_amended(archive, origin):
                file = io.BytesIO()
                with zipfile.ZipFile(file, "w") as copy:
                    for name in dict.fromkeys(archive.namelist()):
                        copy.writestr(name, amended.get(name) or _member(archive, name))
    file.seek(0)
    return file


def _checked_and_amended(archive: zipfile.ZipFile, origin: Origin) -> dict[str, bytes]:
    """The members that need a change."""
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
    def as_shown(cell: re.Match[bytes]) -> bytes:
        attributes, formula, value = cell.groups()
        kind = found[1] if (found := _TYPE.search(attributes)) else b"n"
        if kind == b"e" or (formula and not value and kind == b"n"):
            text = ERROR_MARK.encode() + (value or NOT_CALCULATED.encode())
        elif kind == b"n" and value and (style := _STYLE.search(attributes)) and style[1] in percent:
            text = _as_percent(value)
        else:
            return cell[0]
        return b'<c %b t="str"><v>%b</v></c>' % (_TYPE.sub(b"", attributes), text)

    return _CELL.sub(as_shown, sheet) if percent or b' t="e"' in sheet or _NO_RESULT.search(sheet) else sheet


def _amended_ods(sheet: bytes) -> bytes:
    def percent(cell: re.Match[bytes]) -> bytes:
        return b'office:value-type="string" office:string-value="%b"' % _as_percent(cell[1])

    return _ODS_PERCENT.sub(percent, _ODS_ERROR.sub(b'office:string-value="%b\\2"\\1' % ERROR_MARK.encode(), sheet))


def _as_percent(value: bytes) -> bytes:
    with suppress(ValueError):
        return f"{Decimal(f'{float(value) * 100:.15g}'):f}%".encode()
    return value


def _percent_styles(styles: bytes) -> set[bytes]:
    """The numbers of the cell styles that show a number as a percentage."""
    formats = {key for key, code in _FORMAT.findall(styles) if b"%" in _LITERAL.sub(b"", code)}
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
    """Empty if it is absent. zipfile stops unpacking at a size only if given one, and only for the usual method."""
    try:
        entry = archive.getinfo(name)
    except KeyError:
        return b""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"compression method {entry.compress_type} is not a workbook's")
    with archive.open(entry) as member:
        return member.read(entry.file_size)
