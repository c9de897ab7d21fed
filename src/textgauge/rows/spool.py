"""Temporary storage, so that an input is read once and memory does not grow with it."""

import pickle
import threading
import weakref
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, TypeVar

from textgauge.core.errors import StorageError

T = TypeVar("T")

MEMORY_BYTES = 4 << 20
ITEM_BYTES = 400
"""About what a row or a record takes in memory beside its characters."""


class Spool(Generic[T]):
    """Items that are written once and then read any number of times, by independent iterators.

    Those that fit in `room` stay in memory as they are, so a reader must not change them.
    The rest wait in a temporary file.
    """

    def __init__(self, sized_items: Iterable[tuple[T, int]], room: int = MEMORY_BYTES) -> None:
        """Store each item, given with its rough size in bytes. An item should be a batch of many rows."""
        self._file: IO[bytes] = SpooledTemporaryFile(1)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._lock = threading.Lock()
        self._held: list[T] = []
        self._written = 0
        for item, size in sized_items:
            if (room := room - size) >= 0:
                self._held.append(item)
            else:
                _write(self._file, pickle.dumps(item))
                self._written += 1

    def __iter__(self) -> Iterator[T]:
        yield from self._held
        offset = 0
        for _ in range(self._written):
            with self._lock:
                self._file.seek(offset)
                item = pickle.load(self._file)
                offset = self._file.tell()
            yield item


class IndexedSpool(Generic[T]):
    """Items that are written once and then read in any order, by one thread."""

    def __init__(self, items: Iterable[T]) -> None:
        self._file: IO[bytes] = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._offsets = array("q", [0])
        for data in map(pickle.dumps, items):
            _write(self._file, data)
            self._offsets.append(self._offsets[-1] + len(data))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> T:
        self._file.seek(self._offsets[index])
        item: T = pickle.loads(self._file.read(self._offsets[index + 1] - self._offsets[index]))
        return item


@contextmanager
def seekable_copy(blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """A file of these bytes, for the formats that keep their index at the end."""
    file: IO[bytes] = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
    try:
        for block in blocks:
            _write(file, block)
        file.seek(0)
        yield file
    finally:
        _discard(file)


def _write(file: IO[bytes], data: bytes) -> None:
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        raise StorageError(
            f"Cannot keep a copy of the input in the temporary folder: {error.strerror or error}. "
            "Free some space there, or set TMPDIR to a folder with more room."
        ) from error


def _discard(file: IO[bytes]) -> None:
    # Closing retries a write that failed on a full disk, which has been reported already.
    with suppress(OSError):
        file.close()
