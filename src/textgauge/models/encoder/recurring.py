"""Keep the vectors of texts that will come again, up to a budget, so that each text is encoded once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor

from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.packed import ranges
from textgauge.models.loading.tokenizer import Ids

MOST_BYTES = 512_000_000
_SHARE_OF_A_GPU = 1 / 8


class Recurrences:
    """Counts down the mentions of each text that a corpus has more than once."""

    def __init__(self, mentions: Iterable[str]) -> None:
        # Two texts that share a hash cost some memory, and no more: vectors are kept by their tokens.
        hashes, counts = np.unique(np.fromiter(map(hash, mentions), np.int64), return_counts=True)
        self._hashes, self._left = hashes[counts > 1], counts[counts > 1]

    def after(self, mentions: Collection[str]) -> set[str]:
        """Pass these mentions, and tell which of their texts are still to come."""
        if not len(self._hashes):
            return set()
        hashes = np.fromiter(map(hash, mentions), np.int64, len(mentions))
        places = np.minimum(np.searchsorted(self._hashes, hashes), len(self._hashes) - 1)
        recurring = self._hashes[places] == hashes
        np.subtract.at(self._left, places[recurring], 1)
        return {
            text
            for text, left in zip(mentions, np.where(recurring, self._left[places], 0).tolist(), strict=True)
            if left > 0
        }


@dataclass(eq=False)
class KeptChunk:
    """The vectors kept from one chunk. It is reserved when the chunk starts, and freed with the last of its texts."""

    rows: Ids
    """Where they stand in that chunk's vectors."""
    vectors: Tensor | None = None

    def fill(self, chunk: Tensor) -> None:
        self.vectors = chunk.index_select(0, to_device(self.rows, chunk.device))


@dataclass(frozen=True)
class Found:
    """Texts of a chunk that one block has."""

    block: KeptChunk
    texts: Ids
    starts: Ids
    """Each one's first row in the block."""

    def copy(self, chunk: Tensor, starts: Ids, sizes: Ids) -> bool:
        """Put them at their rows of the chunk's vectors. False if the chunk that was to fill the block failed."""
        if self.block.vectors is None:
            return False
        rows = np.stack([ranges(first, sizes[self.texts]) for first in (self.starts, starts[self.texts])])
        source, target = to_device(rows, chunk.device)
        chunk.index_copy_(0, target, self.block.vectors.index_select(0, source))
        return True


class KeptVectors:
    """Vectors on their device, by their text's tokens."""

    def __init__(self, device: torch.device, row_bytes: int) -> None:
        on_gpu = device.type == "cuda"
        budget = torch.cuda.get_device_properties(device).total_memory * _SHARE_OF_A_GPU if on_gpu else MOST_BYTES
        self._most_rows = budget // row_bytes
        self._places: dict[bytes, tuple[KeptChunk, int]] = {}
        self._blocks: WeakSet[KeptChunk] = WeakSet()

    def take(self, keys: Sequence[bytes], again: Collection[bytes]) -> list[Found]:
        """Those of the texts that are kept. They stay kept only if they will come again."""
        found: defaultdict[KeptChunk, list[int]] = defaultdict(list)
        for text, key in enumerate(keys):
            if place := self._places.get(key) if key in again else self._places.pop(key, None):
                found[place[0]] += text, place[1]
        return [Found(block, *np.reshape(places, (-1, 2)).T) for block, places in found.items()]

    def reserve(self, keys: Sequence[bytes], again: Collection[bytes], starts: Ids, sizes: Ids) -> KeptChunk | None:
        """Room for as many as the budget allows of the texts that will come again and are not yet kept."""
        texts = np.array([i for i, key in enumerate(keys) if key in again and key not in self._places])
        if not len(texts):
            return None
        ends = sizes[texts].cumsum()
        texts = texts[ends <= self._most_rows - sum(len(block.rows) for block in self._blocks)]
        block = KeptChunk(ranges(starts[texts], sizes[texts]))
        self._blocks.add(block)
        firsts = ends[: len(texts)] - sizes[texts]
        self._places |= {
            keys[text]: (block, first) for text, first in zip(texts.tolist(), firsts.tolist(), strict=True)
        }
        return block

    def clear(self) -> None:
        self._places.clear()
