"""Batches of items, and temporary storage for them, so that memory does not grow with an input."""

import pickle
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Generic, TypeVar

from textgauge.core.errors import StorageError

T = TypeVar("T")

BATCH_ROWS = 1024
_BATCH_CHARACTERS = 1 << 18
MEMORY_BYTES = 4 << 20
ITEM_BYTES = 400
"""About what a row or a record takes in memory beside its characters."""


@dataclass(frozen=True)
class InBatches(Generic[T]):
    """Items from a reader that makes them a batch at a time. Code that works on batches can take those as they are."""

    batches: Iterable[Any]

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.batches)


def batched(items: Iterable[T], characters_of: Callable[[T], int]) -> Iterator[tuple[list[T], int]]:
    """The items in lists of bounded length and size, each list with its rough size in bytes."""
    batch: list[T] = []
    characters = 0
    for item in items:
        batch.append(item)
        characters += characters_of(item)
        if characters >= _BATCH_CHARACTERS or len(batch) == BATCH_ROWS:
            yield batch, characters + ITEM_BYTES * len(batch)
            batch, characters = [], 0
    if batch:
        yield batch, characters + ITEM_BYTES * len(batch)


def rough_size(record: Mapping[str, Any]) -> int:
    """About how many characters a record's values hold."""
    return sum(map(len, map(str, record.values()))) if record else 0


class Spool(Generic[T]):
    """Items that are written once, and then read any number of times and in any order.

    Those that fit in `room` stay in memory as they are, so a reader must not change them.
    The rest wait in a temporary file.
    """

    def __init__(self, sized_items: Iterable[tuple[T, int]], room: int = MEMORY_BYTES) -> None:
        """Store each item, given with its rough size in bytes."""
        self._file: IO[bytes] = SpooledTemporaryFile(1)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._lock = threading.Lock()
        self._held: list[T] = []
        self._offsets = array("q")
        end = 0
        for item, size in sized_items:
            if (room := room - size) >= 0:
                self._held.append(item)
            else:
                self._offsets.append(end)
                end += _write(self._file, pickle.dumps(item))

    def __len__(self) -> int:
        return len(self._held) + len(self._offsets)

    def __getitem__(self, index: int) -> T:
        if index < len(self._held):
            return self._held[index]
        with self._lock:
            self._file.seek(self._offsets[index - len(self._held)])
            item: T = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))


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


def _write(file: IO[bytes], data: bytes) -> int:
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        raise StorageError(
            f"Cannot keep a copy of the input in the temporary folder: {error.strerror or error}. "
            "Free some space there, or set TMPDIR to a folder with more room."
        ) from error
    return len(data)


def _discard(file: IO[bytes]) -> None:
    # Closing retries a write that failed on a full disk, which has been reported already.
    with suppress(OSError):
        file.close()
