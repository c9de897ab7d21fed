"""A chunk of rows as arrays: its distinct texts, and the pairs of them to match."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textgauge.core.metric import Floats, PairMetric
from textgauge.core.rows import Row
from textgauge.metrics.bertscore.tokens import TokenReader
from textgauge.models.encoder.packed import Packed
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.matching import Embedded

Flags = NDArray[np.bool_]


class Matches(NamedTuple):
    """What the model found for a chunk's pairs."""

    scores: Floats
    """Raw precision, recall and F1 [pair, layer, 3]."""
    embedded: Embedded
    """The vectors of the texts in `Pairs.needed`."""
    uniform: Flags
    """The texts whose tokens weigh nothing, and were given equal weights."""


class Pairs:
    """Each row's candidate with each of its targets. Every row must have at least one target."""

    def __init__(
        self,
        rows: Sequence[Row],
        metric: PairMetric,
        reader: TokenReader,
        still_to_come: Callable[[Sequence[str]], Collection[str]],
    ) -> None:
        targets = list(map(metric.targets, rows))
        mentions = [*(row.candidate for row in rows), *chain.from_iterable(targets)]
        numbers: dict[str, int] = {}
        mentioned = np.array([numbers.setdefault(text, len(numbers)) for text in mentions])
        self.texts, again = list(numbers), still_to_come(mentions)
        ids, empty, cut = zip(*reader.tokenize_once(self.texts, again), strict=True)
        self.tokens, self.empty, self.cut = Packed.of(ids), np.array(empty), np.array(cut)
        self.again = np.array([text in again for text in self.texts])

        counts = np.fromiter(map(len, targets), np.int64, len(rows))
        self._bounds = np.concatenate([[0], counts.cumsum()])
        self.pairs: Ids = np.stack([np.repeat(mentioned[: len(rows)], counts), mentioned[len(rows) :]], axis=1)
        """A candidate and a target [pair, 2], as places in `texts`. A row's pairs stand together."""
        blank = self.empty[self.pairs].any(1)
        self.copies: Flags = self.tokens.are_same(self.pairs) & ~blank
        """The pairs whose tokens are the same."""
        self.matched: Flags = ~blank & ~np.repeat(self._any_of_each_row(self.copies), counts)
        """The pairs that need the model. No other target can beat a copy."""

        self.needed, places = np.unique(self.pairs[self.matched].ravel(), return_inverse=True)
        keys, self._which = np.unique(places[::2] * len(self.needed) + places[1::2], return_inverse=True)
        self.distinct: Ids = np.stack(np.divmod(keys, max(len(self.needed), 1)), axis=1)
        """Each of those pairs once, as places in `needed`."""

    def of_row(self, row: int) -> slice:
        """Where a row's pairs stand."""
        return slice(*self._bounds[row : row + 2])

    def rows_with(self, texts: Flags) -> list[int]:
        """The rows that have any of the flagged texts."""
        return list(np.flatnonzero(self._any_of_each_row(texts[self.pairs[:, 0]] | texts[self.pairs[:, 1]])).tolist())

    def with_copies_and_blanks(self, distinct: Floats) -> Floats:
        """Scores for every pair from those of the `distinct` ones: 1 for a copy, and 0 for any other."""
        scores = np.zeros((len(self.pairs), *distinct.shape[1:]))
        scores[self.copies], scores[self.matched] = 1, distinct[self._which]
        return scores

    def best_of_each_row(self, scores: Floats) -> Floats:
        """An empty target counts only where the row has no other, as a real score can be below its 0."""
        counted = self.matched | self.copies
        best = np.maximum.reduceat(np.where(counted[:, None, None], scores, -np.inf), self._bounds[:-1])
        return np.where(self._any_of_each_row(counted)[:, None, None], best, 0.0)

    def _any_of_each_row(self, pairs: Flags) -> Flags:
        return np.logical_or.reduceat(pairs, self._bounds[:-1])
