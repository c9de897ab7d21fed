"""Draw a document's blocks as GitHub's Markdown."""

from collections.abc import Iterable

from textgauge.render.document import Block, Note, Table, plain_table
from textgauge.render.escaping import markdown_text


def as_markdown(blocks: Iterable[Block]) -> str:
    """Each block is followed by a blank line."""
    return "".join(_table(block) if isinstance(block, Table) else _note(block) for block in blocks)


def _note(note: Note) -> str:
    return "".join(f"{markdown_text(line)}\n\n" for line in note.lines if line)


def _table(table: Table) -> str:
    plain = plain_table(table)
    title = f"### {markdown_text(table.title)}\n\n" if table.title else ""
    headings, *rows = (list(map(markdown_text, row)) for row in (plain.headings, *plain.rows))
    rule = ["---:" if is_number else "---" for is_number in plain.numeric]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in (headings, rule, *rows))
    return f"{title}{lines}\n{_note(Note([plain.footnote]))}"
