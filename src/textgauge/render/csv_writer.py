"""The one writer of CSV. No cell that it writes can run as a formula."""

import csv
import io
from collections.abc import Iterable
from typing import IO, TextIO

from textgauge.render.escaping import spreadsheet_text


def write_csv(rows: Iterable[Iterable[object]], file: TextIO, line_end: str = "\n") -> None:
    guarded = ([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(file, lineterminator=line_end).writerows(guarded)


def write_excel_csv(rows: Iterable[Iterable[object]], file: IO[bytes]) -> None:
    """Write CSV as Excel does."""
    # Without the byte-order mark, Excel reads UTF-8 in the machine's own code page.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    write_csv(rows, text, "\r\n")
    text.detach()
