"""The bytes of a file, a pipe or standard input, unpacked if gzipped. Nothing here seeks."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from textgauge.rows.origin import Origin

T = TypeVar("T", bytes, str)

STDIN = "-"
_BLOCK_BYTES = 1 << 18
_GZIP_MAGIC = b"\x1f\x8b"


def origin_of(path: str | Path, *, keep_reasoning: bool = False) -> Origin:
    return Origin("standard input" if str(path) == STDIN else str(path), keep_reasoning=keep_reasoning)


def suffix_of(path: str | Path) -> str:
    """The file's suffix in lower case, not counting .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_blocks(path: str | Path, origin: Origin, *, live: bool = False) -> Iterator[Iterator[bytes]]:
    """With `live`, a block is what a pipe has ready, however little that is."""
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
