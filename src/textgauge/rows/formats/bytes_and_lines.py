"""A file, a pipe or standard input as blocks of bytes, unpacked if gzipped, and text as lines. Nothing here seeks."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from textgauge.core.errors import InputError
from textgauge.rows import limits
from textgauge.rows.origin import Origin
from textgauge.rows.spool import BATCH_ROWS

T = TypeVar("T", bytes, str)

STDIN = "-"
_BLOCK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"

BOM = "\ufeff"


def origin_of(path: str | Path, *, keep_reasoning: bool = False) -> Origin:
    return Origin("standard input" if str(path) == STDIN else str(path), keep_reasoning=keep_reasoning)


def suffix_of(path: str | Path) -> str:
    """The file's suffix in lower case, not counting .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def require_one_stdin(paths: Iterable[str | Path]) -> None:
    if [str(path) for path in paths].count(STDIN) > 1:
        raise InputError(f"Standard input can be read only once. Give {STDIN} for one file at most.")


@contextmanager
def open_blocks(path: str | Path, origin: Origin, *, live: bool = False) -> Iterator[Iterator[bytes]]:
    """The file's bytes in blocks. With `live`, a block is what a pipe has ready, however little that is."""
    with ExitStack() as stack:
        if str(path) != STDIN:
            file = stack.enter_context(_open(Path(path), origin))
        elif sys.stdin is None:
            raise origin.error("it is closed. Pipe the data in, or give a file's path.")
        else:
            file = sys.stdin.buffer
        yield _blocks(file, origin, live)


def peek(blocks: Iterator[T], empty: T) -> tuple[T, Iterator[T]]:
    """The first block, and all of the blocks again."""
    head = next(blocks, empty)
    return head, chain([head], blocks)


def _open(path: Path, origin: Origin) -> IO[bytes]:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise origin.error("there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise origin.error("this is a folder. Give the path of a file.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise origin.error(f"cannot open the file ({cause}). Check its path and permissions.") from None


def _blocks(file: IO[bytes], origin: Origin, live: bool) -> Iterator[bytes]:
    try:
        magic = file.read(len(_GZIP_MAGIC))
        whole = _Rejoined(magic, getattr(file, "read1", file.read) if live else file.read)
        read = gzip.GzipFile(fileobj=whole, mode="rb").read if magic == _GZIP_MAGIC else whole.read
        while block := read(_BLOCK_BYTES):
            yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise origin.error(f"the gzip data is cut short or damaged ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise origin.error(f"reading failed ({error.strerror or error}). Check the file and try again.") from None


class _Rejoined:
    """A stream with the bytes that were taken from its start put back."""

    def __init__(self, head: bytes, rest: Callable[[int], bytes]) -> None:
        self._head = head
        self._rest = rest

    def read(self, size: int) -> bytes:
        head, self._head = self._head[:size], self._head[size:]
        return head + self._rest(size - len(head))

    def seek(self, offset: int) -> int:
        raise OSError("the input cannot be rewound")


def whole_text(pieces: Iterable[str], origin: Origin) -> str:
    """The text of a format that cannot be read in pieces, if it is within the limit."""
    kept, size = [], 0
    for piece in pieces:
        size += len(piece.encode(errors="replace"))
        if size > limits.MAX_DOCUMENT_BYTES:
            raise origin.error(limits.DOCUMENT_TOO_LARGE)
        kept.append(piece)
    return "".join(kept)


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
    """The lines that each piece completes. One that passes the limit comes at once, and the rest of it is skipped."""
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
