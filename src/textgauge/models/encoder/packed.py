"""Texts' token ids laid end to end, so that one NumPy call serves them all."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import overload

import numpy as np
from numpy.typing import NDArray

from textgauge.models.loading.tokenizer import Ids


def ranges(starts: Ids, lengths: Ids) -> Ids:
    """`lengths[i]` consecutive numbers from each `starts[i]`, end to end."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths))


class Packed(Sequence[Ids]):
    """A sequence of texts that is also one array."""

    def __init__(self, ids: Ids, lengths: Ids) -> None:
        self.ids, self.lengths = ids, lengths
        self.starts: Ids = lengths.cumsum() - lengths

    @classmethod
    def of(cls, texts: Sequence[Ids]) -> "Packed":
        if isinstance(texts, Packed):
            return texts
        ids = np.concatenate(texts) if texts else np.zeros(0, np.int64)
        return cls(ids, np.fromiter(map(len, texts), np.int64, len(texts)))

    def places(self, texts: Ids) -> Ids:
        """Where the tokens of those texts stand in `ids`."""
        return ranges(self.starts[texts], self.lengths[texts])

    def take(self, texts: Ids) -> "Packed":
        return Packed(self.ids[self.places(texts)], self.lengths[texts])

    def are_same(self, pairs: Ids) -> NDArray[np.bool_]:
        """Whether each pair [pair, 2] of texts has the same tokens."""
        first, second = pairs.T
        same = self.lengths[first] == self.lengths[second]
        alike = np.flatnonzero(same)
        differing = self.ids[self.places(first[alike])] != self.ids[self.places(second[alike])]
        same[np.repeat(alike, self.lengths[first[alike]])[differing]] = False
        return np.asarray(same)

    def for_each_token(self, values: Ids) -> Ids:
        """Each text's value, repeated for each of its tokens."""
        return np.repeat(values, self.lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Ids]:
        return (self.ids[start:stop] for start, stop in pairwise([*self.starts.tolist(), len(self.ids)]))

    @overload
    def __getitem__(self, index: int) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> "Packed": ...
    def __getitem__(self, index: int | slice) -> "Ids | Packed":
        if isinstance(index, slice):
            return self.take(np.arange(len(self))[index])
        return self.ids[self.starts[index] : self.starts[index] + self.lengths[index]]
