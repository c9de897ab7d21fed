"""Keep the vectors of texts that will come again, on disk, so that each is encoded once and memory stays flat."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import IO

import numpy as np
import torch
from torch import Tensor

MOST_BYTES = 2_000_000_000


class Recurrences:
    """Counts down the mentions of each text that a corpus has more than once."""

    def __init__(self, mentions: Iterable[str]) -> None:
        # Two texts that share a hash cost some disk, and no more: the shelf has keys of its own.
        hashes, counts = np.unique(np.fromiter(map(hash, mentions), np.int64), return_counts=True)
        self._left = Counter(dict(zip(hashes[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True)))

    def after(self, mentions: Collection[str]) -> set[str]:
        """Pass these mentions, and tell which of their texts are still to come."""
        self._left.subtract(key for key in map(hash, mentions) if key in self._left)
        return {text for text in mentions if self._left[hash(text)] > 0}


class Shelf:
    """A temporary file of vectors. Room is reserved when a text is sent to the encoder, and filled afterwards."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._offsets: dict[bytes, int] = {}
        self._filled: set[bytes] = set()
        self._free = MOST_BYTES

    def __contains__(self, key: bytes) -> bool:
        return key in self._offsets

    def reserve(self, key: bytes, size: int) -> None:
        if size <= self._free:
            self._offsets[key] = MOST_BYTES - self._free
            self._free -= size

    def fill(self, key: bytes, vectors: Tensor) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.seek(self._offsets[key])
            self._file.write(vectors.cpu().numpy().data)
            self._file.flush()
            self._filled.add(key)
        except OSError:
            # The shelf only saves time. Give its space back, since the run's own files may need it.
            self.close()

    def take(self, key: bytes, into: Tensor) -> bool:
        """Copy a text's vectors; False if they could not be kept after all."""
        if not self._file or key not in self._filled:
            return False
        self._file.seek(self._offsets[key])
        into.copy_(torch.frombuffer(bytearray(self._file.read(into.nbytes)), dtype=into.dtype).view_as(into))
        return True

    def close(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
        self._file, self._offsets, self._filled, self._free = None, {}, set(), 0
