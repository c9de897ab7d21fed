"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import IO, Any

from textgauge.core.errors import TextgaugeError
from textgauge.inputs import limits
from textgauge.inputs.grid import HEADER_SEARCH_ROWS, Header, find_header, grid_table, note_titles
from textgauge.inputs.names import find_column
from textgauge.inputs.origin import Origin, Table
from textgauge.inputs.roles import listed

_DECLARED_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vfi]')
_SHARED_TEXTS = "xl/sharedStrings.xml"
_SHARED_CELL = re.compile(rb' t="s"[^<>]*>\s*<v>(\d{1,10})<')


def read_workbook(file: IO[bytes], origin: Origin, requested: Mapping[str, str], sheet: str | None) -> Table:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _explained(origin):
        _check_size(file, origin)
        with CalamineWorkbook.from_filelike(file) as book:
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
        return Table([], [])
    header, name, rows = best
    if sheet is None and len(names) > 1:
        origin.warn(f"read the sheet {name!r}, of {listed(names)}. Choose another with --sheet.")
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
    return cell.replace("\r\n", "\n") if isinstance(cell, str) else cell


def _named_sheet(sheet: str, names: list[str], origin: Origin) -> str:
    if (name := find_column(sheet, names)) is None:
        raise origin.error(f"--sheet {sheet!r} matches no sheet. Choose from: {listed(names)}.")
    return name


def _check_size(file: IO[bytes], origin: Origin) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            room = limits.MAX_DOCUMENT_BYTES - sum(member.file_size for member in archive.infolist())
            if room < 0 or _repeated_bytes(archive) > room:
                raise origin.error(limits.DOCUMENT_TOO_LARGE)
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and _spans_too_many_cells(archive, name):
                    raise origin.error(
                        f"a sheet spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells. "
                        "Delete any stray value far from the table (Ctrl+End finds it), or save the sheet as CSV."
                    )
    file.seek(0)


def _repeated_bytes(archive: zipfile.ZipFile) -> int:
    """A text that is stored once is copied by calamine for each cell that has it, until memory ends the process."""
    names = archive.namelist()
    if _SHARED_TEXTS not in names:
        return 0
    sizes = [len(text) for text in _member(archive, _SHARED_TEXTS).split(b"</si>")]
    sheets = (_member(archive, name) for name in names if name.startswith("xl/worksheets/"))
    used = (int(cell[1]) for sheet in sheets for cell in _SHARED_CELL.finditer(sheet))
    return sum(sizes[index] for index in used if index < len(sizes)) - sum(sizes)


def _spans_too_many_cells(archive: zipfile.ZipFile, name: str) -> bool:
    """calamine allocates the whole rectangle, and ends the process if it cannot."""
    declared = _DECLARED_CORNER.findall(_member(archive, name, 4096))
    if declared and _area(declared) <= limits.MAX_SHEET_CELLS:
        return False
    # The declared size counts cells that only have a format, which calamine leaves out.
    return _area(cell.groups() for cell in _FILLED_CELL.finditer(_member(archive, name))) > limits.MAX_SHEET_CELLS


def _member(archive: zipfile.ZipFile, name: str, size: int | None = None) -> bytes:
    """zipfile stops unpacking at a size only if it is given one, and only for the usual method."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"compression method {entry.compress_type} is not a workbook's")
    with archive.open(entry) as member:
        return member.read(size or entry.file_size)


def _area(cells: Iterable[Sequence[bytes]]) -> int:
    width = height = 0
    for letters, row in cells:
        width = max(width, reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0))
        height = max(height, int(row))
    return width * height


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
