"""A batch of rows as BLEU and chrF count it: each distinct text once, and the rows as indices of texts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from textgauge.core.metric import Floats, Outcome, PairMetric
from textgauge.core.rows import Row
from textgauge.metrics.lexical.common import script_notes
from textgauge.metrics.lexical.ngram_matches import Integers, numbered
from textgauge.metrics.text.characters import composed


class PairBatch:
    """Each row's candidate paired with each of its references, with every distinct text held once."""

    def __init__(self, rows: Sequence[Row], metric: PairMetric, *, raw: bool, lowercase: bool) -> None:
        self._rows = rows
        targets = list(map(metric.targets, rows))
        self.sizes = np.fromiter(map(len, targets), np.int64, len(rows))
        """How many references each row has."""
        distinct, numbers = numbered([*(row.candidate for row in rows), *chain.from_iterable(targets)])
        distinct = distinct if raw else list(map(composed, distinct))
        self.texts = [text.lower() for text in distinct] if lowercase else distinct
        self.pairs = np.column_stack([numbers[: len(rows)].repeat(self.sizes), numbers[len(rows) :]])
        """A candidate and a reference, as indices of `texts`, for each reference of each row."""

    def least(self, *keys: Integers | Floats) -> Integers:
        """Each row's pair with the least key. Later keys break ties, and then the order of the references."""
        if len(self.pairs) == len(self._rows):
            return np.arange(len(self._rows))
        ordered = np.lexsort((*reversed(keys), np.arange(len(self._rows)).repeat(self.sizes)))
        return np.asarray(ordered[self.sizes.cumsum() - self.sizes])

    def with_script_notes(self, outcomes: list[Outcome], words: Integers, remedy: str) -> list[Outcome]:
        """With a note for each row whose candidate's `words` are so few that they must be whole clauses."""
        for i, row in enumerate(self._rows):
            if not row.candidate.isascii() and (notes := script_notes(row.candidate, words[i], remedy)):
                outcomes[i] = replace(outcomes[i], notes=notes)
        return outcomes


def outcomes_of(counts: Integers) -> list[Outcome]:
    return list(map(Outcome, map(tuple, counts.tolist())))
