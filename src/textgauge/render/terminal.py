"""Draw a document's blocks in a terminal, or as plain text."""

from collections.abc import Iterable
from typing import TextIO

from rich import box, table
from rich.console import Console
from rich.text import Text

from textgauge.core.printable import printable_line
from textgauge.render.document import Badge, Block, Note, Table, plain_table

_STYLES = {
    "good": "green",
    "bad": "bold red",
    "caution": "yellow",
    "unsure": "yellow",
    "plain": "",
    "faint": "dim",
    "strong": "bold",
}
_UNBROKEN_COLUMNS = ("score", "metric", "setting", "range", "direction")


def write_blocks(blocks: Iterable[Block], file: TextIO, width: int = 500) -> None:
    """Write the blocks with a blank line between them. `width` is for a file or a pipe: a terminal has its own."""
    console = Console(
        file=file,
        highlight=False,
        markup=False,
        emoji=False,
        force_jupyter=False,
        width=None if file.isatty() else width,
    )
    for place, block in enumerate(blocks):
        if place:
            console.line()
        if isinstance(block, Table):
            _write_table(block, console)
        else:
            _write_note(block, console)


def _write_note(note: Note, console: Console) -> None:
    for line in filter(None, note.lines):
        console.print(printable_line(line), style=_STYLES[note.style], soft_wrap=True)


def _write_table(source: Table, console: Console) -> None:
    headings, rows, numeric, footnote = plain_table(source)
    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headings))
    for heading, is_number in zip(headings, numeric, strict=True):
        drawn.add_column(
            Text(printable_line(heading)),
            justify="right" if is_number else "left",
            no_wrap=is_number or heading in _UNBROKEN_COLUMNS,
            overflow="fold",
        )
    colours = {cell.text: _STYLES[cell.tone] for row in source.rows for cell in row if isinstance(cell, Badge)}
    for row in rows:
        drawn.add_row(*(Text(printable_line(cell), colours.get(cell, "")) for cell in row))
    _write_note(Note([source.title], "strong"), console)
    with console.capture() as text:
        console.print(drawn)
    console.file.writelines(f"{line.rstrip()}\n" for line in text.get().splitlines())
    _write_note(Note([footnote], "faint"), console)
