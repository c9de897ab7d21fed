"""chrF and chrF++ (Popović, 2015 and 2017), with sacrebleu's values."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textgauge.core.metric import Floats, Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.crew import Batched
from textgauge.metrics.lexical.common import numbered, ratio, raw_setting, script_notes
from textgauge.metrics.lexical.ngram_matches import Integers, Texts, shared_ngrams
from textgauge.metrics.rowwise import RowScorer
from textgauge.metrics.text.characters import composed


@dataclass(frozen=True, kw_only=True)
class ChrF(PairMetric):
    """The overlap in character n-grams, in any script. word_order=2 makes it chrF++.

    Each row takes its best reference, and counts are pooled over the corpus.
    """

    kind = "chrf"
    revision = 2

    char_order: int = setting(6, "The longest n-gram of characters.", low=1, high=20)
    word_order: int = setting(0, "The longest n-gram of words: 2 for chrF++.", low=0, high=10)
    beta: int = setting(2, "How many times more recall counts than precision.", low=0, high=100)
    lowercase: bool = setting(False, "Ignore case.")
    whitespace: bool = setting(False, "Count white space as characters.")
    raw: bool = raw_setting("sacrebleu")

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(high=100.0),)

    @property
    def width(self) -> int:
        """For each order: the candidate's n-grams, the reference's, and the matches."""
        return 3 * (self.char_order + self.word_order)

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        ours, theirs, matches = (sums[..., first::3] for first in range(3))
        orders = ((ours != 0) & (theirs != 0)).sum(axis=-1, keepdims=True)
        # cumsum adds in sacrebleu's order, which keeps the last bit the same.
        precision, recall = (ratio(ratio(matches, side).cumsum(axis=-1)[..., -1:], orders) for side in (ours, theirs))
        weight = self.beta**2
        return np.minimum(100, 100 * ratio((1 + weight) * precision * recall, weight * precision + recall))

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return RowScorer(self, Batched(self._measure), runtime)

    def _measure(self, rows: Sequence[Row]) -> list[Outcome]:
        texts, numbers = numbered((row.candidate, *self.targets(row)) for row in rows)
        pairs = [(candidate, reference) for candidate, *references in numbers for reference in references]
        texts = texts if self.raw else list(map(composed, texts))
        texts = [text.lower() for text in texts] if self.lowercase else texts
        characters = texts if self.whitespace else ["".join(text.split()) for text in texts]
        counts = _counts(Texts.of_characters(characters), pairs, self.char_order)
        if self.word_order:
            counts = np.hstack([counts, _counts(Texts.of_words(list(map(_words, texts))), pairs, self.word_order)])
        if len(pairs) > len(rows):
            values = self.row_values(counts.astype(np.float64))[:, 0]
            sizes = np.array([len(row) - 1 for row in numbers])
            # A stable sort, since of equally good references sacrebleu takes the first.
            counts = counts[np.lexsort((-values, np.arange(len(rows)).repeat(sizes)))[sizes.cumsum() - sizes]]
        if not self.word_order:
            return [Outcome(tuple(statistics)) for statistics in counts.tolist()]
        return [
            Outcome(tuple(statistics), script_notes(row.candidate, len(row.candidate.split()), "word_order=0"))
            for row, statistics in zip(rows, counts.tolist(), strict=True)
        ]


def _counts(texts: Texts, pairs: Sequence[tuple[int, int]], orders: int) -> Integers:
    """Each pair's statistics. An order of which the reference has no n-gram does not count against the candidate."""
    ours, theirs = texts.ngrams(orders)[np.array(pairs).T]
    return np.stack([ours * (theirs > 0), theirs, shared_ngrams(texts, pairs, orders)], axis=-1).reshape(len(pairs), -1)


def _words(text: str) -> list[str]:
    """chrF++ parts one mark from the end of a word, or else one from its start."""
    words: list[str] = []
    for word in text.split():
        if len(word) > 1 and word[-1] in string.punctuation:
            words += word[:-1], word[-1]
        elif len(word) > 1 and word[0] in string.punctuation:
            words += word[0], word[1:]
        else:
            words.append(word)
    return words
