"""Text as lines, in one pass."""

from collections.abc import Iterable, Iterator
from itertools import chain

from textgauge.rows import limits
from textgauge.rows.batches import BATCH_ROWS
from textgauge.rows.origin import Origin

BOM = "\ufeff"


def split_lines(pieces: Iterable[str], origin: Origin, end: str | None = None) -> Iterator[str]:
    """Lines without their ends. Unless `end` says otherwise they end at LF or CRLF, or at CR where there is no LF."""
    return chain.from_iterable(line_batches(pieces, origin, end))


def line_batches(pieces: Iterable[str], origin: Origin, end: str | None = None) -> Iterator[list[str]]:
    """The lines of `split_lines`, some at a time."""
    before = 0
    for lines in filter(None, _lines_by_piece(pieces, end)):
        if len(longest := max(lines, key=len)) > limits.MAX_ROW_CHARACTERS:
            raise origin.error(limits.ROW_TOO_LONG, f"line {before + lines.index(longest) + 1}")
        before += len(lines)
        yield from (lines[start : start + BATCH_ROWS] for start in range(0, len(lines), BATCH_ROWS))


def bounded_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Like `split_lines`, but a line comes as soon as it is past the limit, and the rest of it is passed over."""
    return chain.from_iterable(_lines_by_piece(pieces, None))


def _lines_by_piece(pieces: Iterable[str], end: str | None) -> Iterator[list[str]]:
    rest = ""
    skipping = False
    for piece in chain(pieces, [None]):
        rest += piece or ""
        if end is None and ("\n" in (piece or "") or piece is None or len(rest) > limits.MAX_ROW_CHARACTERS):
            end = "\r" if "\r" in rest and "\n" not in rest else "\n"
        if end is None:
            continue
        *lines, rest = rest.split(end)
        if piece is None and rest.lstrip(BOM):
            lines.append(rest)
        if skipping and lines:
            lines, skipping = lines[1:], False
        # Joining files leaves a mark at the start of any line.
        yield [line.lstrip(BOM).rstrip("\r") for line in lines]
        if len(rest) > limits.MAX_ROW_CHARACTERS:
            if not skipping:
                yield [rest]
            rest, skipping = "", True
