"""A report as plain tables and lines, to be written to a terminal or as Markdown. All of their text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from textgauge.core.printable import printable_line
from textgauge.render.text import markdown_text


@dataclass(frozen=True)
class Grid:
    """A table. Its first columns are labels and its last are `texts`. Those between are numbers."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    texts: int = 0
    title: str = ""
    quotes_rows: bool = False
    """Whether it holds rows' own texts, which go only where the user has asked for them."""

    def is_number(self, column: int) -> bool:
        return self.labels <= column < len(self.headings) - self.texts


@dataclass(frozen=True)
class Lines:
    lines: Sequence[str]
    style: str = ""
    """For a terminal."""


Block = Grid | Lines


def number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.4f}"


def span(entry: Mapping[str, Any], sign: str = "") -> str:
    return "-" if entry["low"] is None else f"{number(entry['low'], sign)} to {number(entry['high'], sign)}"


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def write_blocks(blocks: Iterable[Block], file: TextIO) -> None:
    # In a file or a pipe there is no width to keep to.
    console = Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 500)
    for place, block in enumerate(blocks):
        if place:
            console.line()
        if isinstance(block, Lines):
            for line in block.lines:
                console.print(printable_line(line), style=block.style, soft_wrap=True)
            continue
        if block.title:
            console.print(printable_line(block.title), style="bold", soft_wrap=True)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, heading in enumerate(block.headings):
            table.add_column(
                Text(printable_line(heading)),
                justify="right" if block.is_number(column) else "left",
                no_wrap=block.is_number(column) or heading == "score",
                overflow="fold",
            )
        for row in block.rows:
            table.add_row(*(Text(printable_line(cell)) for cell in row))
        with console.capture() as drawn:
            console.print(table)
        file.writelines(f"{line.rstrip()}\n" for line in drawn.get().splitlines())


def markdown(block: Block) -> str:
    """With a blank line after it."""
    if isinstance(block, Lines):
        return "".join(f"{markdown_text(line)}\n\n" for line in block.lines)
    rule = ["---:" if block.is_number(column) else "---" for column in range(len(block.headings))]
    heading, *rows = (list(map(markdown_text, row)) for row in (block.headings, *block.rows))
    title = f"### {markdown_text(block.title)}\n\n" if block.title else ""
    return title + "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows)) + "\n"
