"""How rare each n-gram is in a corpus. N-grams are held as 64-bit hashes, to keep a large corpus small."""

import math
from array import array
from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Counts = NDArray[np.int32]

_KEYS_MERGED_AT_ONCE = 1 << 20


def ngram_keys(words: list[str], order: int) -> list[list[int]]:
    """For each n from 1 to `order`, the text's n-grams."""
    encoded = [word.encode() for word in words]
    tails = [encoded[start:] for start in range(order)]
    return [
        list(map(xxhash.xxh3_64_intdigest, map(b" ".join, zip(*tails[:n], strict=False)))) for n in range(1, order + 1)
    ]


class NgramWeights:
    """An n-gram in c of N documents weighs log(N / c), and one in none of them as one in a single document."""

    def __init__(self, documents: Iterable[set[int]]) -> None:
        keys, counts = np.empty(0, np.uint64), np.empty(0, np.int32)
        pending, total = array("Q"), 0
        for document in documents:
            total += 1
            pending.extend(document)
            if len(pending) >= max(_KEYS_MERGED_AT_ONCE, len(keys) // 8):
                (keys, counts), pending = _merged(keys, counts, pending), array("Q")
        keys, counts = _merged(keys, counts, pending)

        self.empty = not len(keys)
        self.equal = bool((counts == total).all())
        """Whether every weight would be 0, as with one document, so that all are 1 instead."""
        listed = (counts > 1) & (not self.equal)
        keys, counts = keys[listed], counts[listed]
        self._others = 1.0 if self.equal else math.log(total)
        self.hash = xxhash.xxh3_64_hexdigest(
            keys.astype("<u8").tobytes() + counts.astype("<i4").tobytes(), seed=0 if self.equal else total
        )[:12]
        # A last key above all others gives every search a place to land.
        self._keys = np.append(keys, np.uint64(2**64 - 1))
        self._weights = np.append(np.log(total / counts), self._others)

    def __call__(self, keys: Iterable[int]) -> list[float]:
        wanted = np.fromiter(keys, np.uint64)
        places = self._keys.searchsorted(wanted)
        weights: list[float] = np.where(self._keys[places] == wanted, self._weights[places], self._others).tolist()
        return weights


def _merged(keys: Keys, counts: Counts, pending: "array[int]") -> tuple[Keys, Counts]:
    """Sorted keys and their counts, with each pending key counted once more."""
    more, times = np.unique(np.asarray(pending, np.uint64), return_counts=True)
    places = keys.searchsorted(more)
    known = places < keys.searchsorted(more, side="right")
    counts[places[known]] += times[known]
    return np.insert(keys, places[~known], more[~known]), np.insert(counts, places[~known], times[~known])
