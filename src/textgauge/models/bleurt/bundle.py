"""Read a TensorFlow checkpoint without TensorFlow: a sorted table, as in LevelDB, of where each tensor lies."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import google_crc32c
import numpy as np
import pyarrow
from numpy.typing import NDArray

_MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_BYTES = 48
_FLOAT32 = 1
# Protobuf's kinds of field. Any other kind gives its own size first.
_VARINT, _FIXED_SIZES = 0, {1: 8, 5: 4}
_MOST_BLOCK_BYTES = 2**26


@dataclass(frozen=True)
class Variable:
    """A tensor's entry in the index."""

    name: str
    shape: tuple[int, ...]
    plain: bool
    """Whether it is in float32, and not partitioned."""
    file: str
    offset: int
    checksum: int

    def read(self, file: IO[bytes]) -> NDArray[np.float32]:
        size = 4 * math.prod(self.shape)
        file.seek(self.offset)
        content = file.read(size)
        if len(content) < size:
            raise ValueError(f"it is cut short, and ends before the end of {self.name}")
        if _checksum(content) != self.checksum:
            raise ValueError(f"{self.name} does not match its checksum")
        return np.frombuffer(content, "<f4").reshape(self.shape)


def read_index(index: bytes) -> dict[str, Variable]:
    """The variables that `variables.index` lists. ValueError where it is not such a file, or not whole."""
    if len(index) < _FOOTER_BYTES or not index.endswith(_MAGIC):
        raise ValueError("it is cut short, or is not the index of a TensorFlow checkpoint")
    footer = _Cursor(index[-_FOOTER_BYTES:])
    *_, offset, size = (footer.number() for _ in range(4))
    places = [_Cursor(place) for _, place in _block(index, offset, size)]
    records = {key.decode(): _message(value) for at in places for key, value in _block(index, at.number(), at.number())}
    header = records.pop("", {})
    if header.get(2):
        raise ValueError("it was written on a big-endian machine")
    return {name: _variable(name, record, header.get(1, 1)) for name, record in records.items()}


def _variable(name: str, record: dict[int, Any], shards: int) -> Variable:
    return Variable(
        name,
        shape=tuple(_message(axis).get(1, 0) for number, axis in _fields(record.get(2, b"")) if number == 2),
        plain=record.get(1) == _FLOAT32 and 7 not in record,
        file=f"variables.data-{record.get(3, 0):05}-of-{shards:05}",
        offset=record.get(4, 0),
        checksum=int.from_bytes(record.get(6, b""), "little"),
    )


class _Cursor:
    """Reads bytes and numbers from the start of a record. It is true while any are left."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def __bool__(self) -> bool:
        return self._at < len(self._content)

    def take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._content):
            raise ValueError("one of its records is cut short")
        return self._content[self._at - size : self._at]

    def number(self) -> int:
        """A varint: seven bits a byte, lowest first, up to the byte whose top bit is clear."""
        value = 0
        for shift in range(0, 64, 7):
            value |= ((byte := self.take(1)[0]) & 0x7F) << shift
            if not byte & 0x80:
                return value
        raise ValueError("one of its numbers has more than 64 bits")


def _block(index: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """A block's keys and values. Each key is stored without the start that it shares with the one before."""
    end = offset + size
    if _checksum(index[offset : end + 1]) != int.from_bytes(index[end + 1 : end + 5], "little"):
        raise ValueError("it does not match its checksum")
    content = index[offset:end]
    if index[end]:
        content = pyarrow.decompress(content, min(_Cursor(content).number(), _MOST_BLOCK_BYTES), "snappy", asbytes=True)
    restarts = int.from_bytes(content[-4:], "little")
    entries, key = _Cursor(content[: -4 * (restarts + 1)]), b""
    while entries:
        shared, own, length = entries.number(), entries.number(), entries.number()
        key = key[:shared] + entries.take(own)
        yield key, entries.take(length)


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """A protobuf message's fields by number. Those that are zero are left out of it."""
    cursor = _Cursor(message)
    while cursor:
        number, kind = divmod(cursor.number(), 8)
        if kind == _VARINT:
            yield number, cursor.number()
        else:
            yield number, cursor.take(_FIXED_SIZES.get(kind) or cursor.number())


def _message(message: bytes) -> dict[int, Any]:
    return dict(_fields(message))


def _checksum(content: bytes) -> int:
    crc: int = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
