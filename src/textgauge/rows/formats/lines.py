"""Text as lines, in one pass."""

from collections.abc import Iterable, Iterator
from itertools import chain

from textgauge.rows import limits
from textgauge.rows.origin import Origin

BOM = "\ufeff"


def split_lines(pieces: Iterable[str], origin: Origin, end: str | None = None) -> Iterator[str]:
    """Lines without their ends. Unless `end` says otherwise they end at LF or CRLF, or at CR where there is no LF."""
    for number, line in enumerate(bounded_lines(pieces, end), 1):
        if len(line) > limits.MAX_ROW_CHARACTERS:
            raise origin.error(limits.ROW_TOO_LONG, f"line {number}")
        yield line


def bounded_lines(pieces: Iterable[str], end: str | None = None) -> Iterator[str]:
    """Like `split_lines`, but a line comes as soon as it is past the limit, and the rest of it is passed over."""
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
        for line in lines:
            if not skipping:
                # Joining files leaves a mark at the start of any line.
                yield line.lstrip(BOM).rstrip("\r")
            skipping = False
        if len(rest) > limits.MAX_ROW_CHARACTERS:
            if not skipping:
                yield rest
            rest, skipping = "", True
