"""The prose of a Markdown text, block by block, with each character's place in the original."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import regex

from textgauge.core.segments import Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

ADDED = -1
"""The place of a character that the original does not have."""

_LINE_END = re.compile(r"\r\n?|\n")
_BULLET = re.compile(r"(?m)(^[ \t]*)[•◦▪‣●–—](?= )")


@dataclass(frozen=True, slots=True)
class Prose:
    """A text made from parts of another."""

    text: str
    places: Sequence[int]
    """Where each character stands in the original."""

    @classmethod
    def of(cls, original: str) -> "Prose":
        return cls(original, range(len(original)))

    @classmethod
    def joined(cls, parts: Iterable["Prose | str"]) -> "Prose":
        """The parts end to end. A plain string among them is added text."""
        texts: list[str] = []
        places: list[int] = []
        for part in parts:
            texts.append(part if isinstance(part, str) else part.text)
            places += [ADDED] * len(part) if isinstance(part, str) else part.places
        return cls("".join(texts), places)

    def __getitem__(self, part: slice) -> "Prose":
        return Prose(self.text[part], self.places[part])

    def without(self, pattern: "regex.Pattern[str]") -> "Prose":
        edges = [0, *(edge for match in pattern.finditer(self.text) for edge in match.span()), len(self.text)]
        if len(edges) == 2:
            return self
        return Prose.joined(self[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))

    @property
    def span(self) -> Span | None:
        """What it covers of the original. None if it is all added."""
        own = [place for place in self.places if place != ADDED]
        return (min(own), max(own) + 1) if own else None


class MarkdownBlock(NamedTuple):
    """A heading, a paragraph, a table's row or a piece of code, without its markup."""

    kind: Literal["heading", "paragraph", "row", "code"]
    prose: Prose
    """For a table's row, this is each cell after its column's name."""
    depth: int
    """How many lists it is inside."""


def blocks(markdown: Prose) -> Iterator[MarkdownBlock]:
    text = _BULLET.sub(r"\1-", markdown.text)
    lines = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    finder, depth = _Finder(markdown), 0
    cells: list[Prose] = []
    names: list[str] = []
    tokens = _parser().parse(text)
    for i, token in enumerate(tokens):
        if token.map:
            finder.within(lines[token.map[0]], lines[min(token.map[1], len(lines) - 1)])
        if token.type.startswith("list_item"):
            depth += token.nesting
            if token.info and tokens[i + 1].type == "list_item_close":
                # The answer "42." is an empty item of a numbered list.
                yield MarkdownBlock("paragraph", finder.find(token.info), depth)
        elif token.type == "fence":
            yield MarkdownBlock("code", Prose.joined(map(finder.find, token.content.splitlines(keepends=True))), depth)
        elif token.type == "inline" and tokens[i - 1].type in ("th_open", "td_open"):
            cells.append(_inline(token, finder))
        elif token.type == "inline":
            is_heading = tokens[i - 1].type == "heading_open"
            yield MarkdownBlock("heading" if is_heading else "paragraph", _inline(token, finder), depth)
        elif token.type == "tr_close":
            if tokens[i + 1].type == "thead_close":
                names = [cell.text for cell in cells]
            else:
                yield MarkdownBlock("row", _row(names, cells), depth)
            cells = []


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Chat models indent prose, and put rules under it, far more often than they mean code or a heading by that.
    unwanted = ["code", "lheading", "reference", "text_join"]
    return MarkdownIt("commonmark", {"html": False, "maxNesting": 40}).enable("table").disable(unwanted)


class _Finder:
    """Finds the parser's pieces of text in the original, in order. The parser gives only each block's lines."""

    def __init__(self, markdown: Prose) -> None:
        self._markdown, self._at, self._end = markdown, 0, 0

    def within(self, start: int, end: int) -> None:
        self._at, self._end = max(self._at, start), end

    def skip_to(self, piece: str) -> None:
        self._at = max(self._at, self._markdown.text.find(piece, self._at, self._end))

    def find(self, piece: str) -> Prose:
        start = self._markdown.text.find(piece, self._at, self._end)
        if start < 0:
            return Prose.joined([piece])
        self._at = start + len(piece)
        return self._markdown[start : self._at]


def _inline(token: "Token", finder: _Finder) -> Prose:
    finder.skip_to(token.content.partition("\n")[0])
    children = token.children or []
    parts: list[Prose | str] = []
    for i, child in enumerate(children):
        if child.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif child.type in ("text", "text_special", "code_inline"):
            parts.append(finder.find(child.content))
        elif child.markup == "*" and _is_between_digits(children, i):
            parts.append(finder.find("*"))
    return Prose.joined(parts)


def _is_between_digits(tokens: Sequence["Token"], i: int) -> bool:
    """2*3*4 is arithmetic, not emphasis."""
    return 0 < i < len(tokens) - 1 and tokens[i - 1].content[-1:].isdigit() and tokens[i + 1].content[:1].isdigit()


def _row(names: Sequence[str], cells: Sequence[Prose]) -> Prose:
    parts: list[Prose | str] = []
    for name, cell in zip(names, cells, strict=True):
        if cell.text:
            parts += ["; " if parts else "", f"{name}: " if name else "", cell]
    return Prose.joined(parts)
