"""CSV and its relatives, with commas, semicolons, tabs or pipes between the cells."""

import csv
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice

from textgauge.core.errors import InputError
from textgauge.rows import limits
from textgauge.rows.formats.bytes_and_lines import peek, split_lines
from textgauge.rows.formats.grid import HEADER_SEARCH_ROWS, Header, find_header, grid_table, note_titles
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable
from textgauge.rows.spool import Spool, batched

_DELIMITERS = ",\t;|"
_HEADER_CHARACTERS = 100_000
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_CELL_LIMIT_LOCK = threading.RLock()


@contextmanager
def large_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell, which is one setting for the whole process, and then put it back."""
    with _CELL_LIMIT_LOCK:
        previous = csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_CHARACTERS))
        try:
            yield
        finally:
            csv.field_size_limit(previous)


def read_delimited(pieces: Iterator[str], origin: Origin, requested: Mapping[str, str], *, usual: str) -> RecordTable:
    """Read a table inside `large_cells`. `usual` is the delimiter that the file's name suggests."""
    start, pieces = peek(pieces, "")
    # Excel for Mac ends rows with CR but breaks lines inside cells with LF, so the first line end decides.
    ends_with_cr = re.match(r"[^\r\n]*\r+[^\r\n]", start)
    lines = split_lines(pieces, origin, "\r" if ends_with_cr else "\n")
    head = list(islice(lines, 1))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*', head[0], re.IGNORECASE) if head else None
    if declared and declared[1] in _DELIMITERS + ":":
        head[0] = ""
    while len(head) < HEADER_SEARCH_ROWS and sum(map(len, head)) < _HEADER_CHARACTERS:
        if (line := next(lines, None)) is None:
            break
        head.append(line)

    delimiters = declared[1] if declared and not head[0] else usual + _DELIMITERS
    headers = {mark: find_header((_loose_cells(line, mark) for line in head), requested) for mark in delimiters}
    delimiter = max(headers, key=lambda mark: _rank(headers[mark]))
    header = headers[delimiter]
    if not header.width:
        return RecordTable([], [])
    note_titles((_loose_cells(line, delimiter) for line in head[: header.position]), origin)
    body: Iterable[str] = chain(head[header.position :], lines)
    first = header.position + 1
    if delimiter == "\t" and not head[header.position].startswith('"'):
        # Only the whole file shows whether its quotes enclose cells or belong to the texts.
        kept = Spool(batched(body, len))
        body = chain.from_iterable(kept)
        if not _is_quoted_tsv(kept, origin):
            return grid_table(
                ((f"line {n}", line.split("\t") if line else []) for n, line in enumerate(body, first)), origin
            )
    # People who type a space after each comma do so in the header too.
    spaced = head[header.position].count(f"{delimiter} ") == head[header.position].count(delimiter) > 0
    return grid_table(_quoted_rows(body, delimiter, origin, first, spaced=spaced), origin)


def _rank(header: Header) -> tuple[int, ...]:
    """A sort key for delimiters: by the known names in the header, or else by the earliest line that is split."""
    if header.fields:
        return header.fields, header.width
    return 0, header.width > 1, -header.position, header.width


def _loose_cells(line: str, delimiter: str) -> list[str]:
    """The cells of a line that may be a title or a header, however it is quoted."""
    line = line[:_HEADER_CHARACTERS].replace("\r", " ").replace("\n", " ")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _quoted_rows(
    lines: Iterable[str], delimiter: str, origin: Origin, first: int = 1, *, spaced: bool = False
) -> Iterator[tuple[str, list[str]]]:
    """Each row's place and cells, where quotes wrap cells. `first` is the first line's number."""
    start = first
    size = 0

    def bounded() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line) + 1
            if size > limits.MAX_ROW_CHARACTERS + 1:
                raise origin.error(f"{limits.ROW_TOO_LONG} An unclosed quote can cause this.", f"line {start}")
            yield line + "\n"

    reader = csv.reader(bounded(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    try:
        for cells in reader:
            yield f"line {start}", cells
            start, size = first + reader.line_num, 0
    except csv.Error as error:
        if "new-line" in str(error):
            cause = "a cell holds a line break but is not in quotes"
        else:
            cause = "a quote that opens a cell is not closed at the cell's end"
        remedy = 'Put the whole text in double quotes and write each quote inside it as "", or use JSONL.'
        raise origin.error(f"{cause}. {remedy}", f"line {start}") from None


def _is_quoted_tsv(batches: Iterable[list[str]], origin: Origin) -> bool:
    """Whether quotes wrap cells, as spreadsheets and pandas write them, or belong to the texts, as in most corpora."""
    tabs = set()
    opens = doubled = stray = False
    for line in filter(str.strip, chain.from_iterable(batches)):
        tabs.add(line.count("\t"))
        if '"' not in line:
            continue
        for cell in line.split("\t"):
            wrapped = bool(_QUOTED_CELL.fullmatch(cell))
            opens |= cell.startswith('"')
            doubled |= wrapped and '""' in cell
            stray |= '"' in cell and not wrapped
    if not opens:
        return False
    if len(tabs) == 1 and tabs != {0}:
        # Every line is a whole row, so no quote can be holding lines together.
        quoted = not stray
        if quoted and not doubled:
            origin.warn("quotes around whole cells were removed. If they belong to the texts, use JSONL.")
    else:
        quoted = _parses_with_quotes(chain.from_iterable(batches), origin)
    if not quoted:
        origin.warn("the quotes do not wrap whole cells, so they were kept as part of the texts.")
    return quoted


def _parses_with_quotes(lines: Iterable[str], origin: Origin) -> bool:
    """Whether TSV whose lines differ in their number of tabs is to be read with quotes around cells."""
    doubtful = None
    wraps_lines = False
    try:
        for place, cells in _quoted_rows(lines, "\t", origin):
            for cell in cells:
                if "\n" in cell and ("\t" in cell or len(cells) == 1):
                    doubtful = doubtful or place
                elif "\n" in cell:
                    wraps_lines = True
    except InputError:
        # A file that has shown its quoting is damaged, which reading it with quotes reports.
        return wraps_lines
    if doubtful:
        origin.warn("quotes join several lines into one cell. If those lines are rows, use JSONL.", doubtful)
    return True
