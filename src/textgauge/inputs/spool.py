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

_MEMORY_BYTES = 4 << 20
_BATCH_CHARACTERS = 1 << 16


class Spool(Generic[T]):
    """Items that are written once and then read any number of times, by independent iterators."""

    def __init__(self, sized_items: Iterable[tuple[T, int]]) -> None:
        """Store each item. Its rough size, in characters, bounds how many are in memory at once."""
        self._file: IO[bytes] = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._lock = threading.Lock()
        self._batches = 0
        batch: list[T] = []
        held = 0
        for item, size in sized_items:
            batch.append(item)
            held += size + 1
            if held >= _BATCH_CHARACTERS:
                self._store(batch)
                batch, held = [], 0
        self._store(batch)

    def __iter__(self) -> Iterator[T]:
        offset = 0
        for _ in range(self._batches):
            with self._lock:
                self._file.seek(offset)
                batch = pickle.load(self._file)
                offset = self._file.tell()
            yield from batch

    def _store(self, batch: list[T]) -> None:
        _write(self._file, pickle.dumps(batch))
        self._batches += 1


class IndexedSpool(Generic[T]):
    """Items that are written once and then read in any order, by one thread."""

    def __init__(self, items: Iterable[T]) -> None:
        self._file: IO[bytes] = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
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
    file: IO[bytes] = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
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
