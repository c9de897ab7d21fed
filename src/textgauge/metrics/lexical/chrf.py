"""chrF and chrF++ (Popović, 2015 and 2017), with sacrebleu's values."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textgauge.core.metric import Floats, Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.ngram_counts import Integers, PairBatch, SymbolTexts, outcomes_of, ratio, shared_ngrams
from textgauge.metrics.lexical.tokenizing import raw_setting
from textgauge.metrics.rowwise_scorer import BatchMeasure, RowScorer


@dataclass(frozen=True, kw_only=True)
class ChrF(PairMetric):
    """The overlap in character n-grams, in any script. word_order=2 makes it chrF++.

    Each row takes its best reference, and counts are pooled over the corpus.
    """

    kind = "chrf"
    revision = 2
    scores = (Score(high=100.0),)

    char_order: int = setting(6, "The longest n-gram of characters.", low=1, high=20)
    word_order: int = setting(0, "The longest n-gram of words: 2 for chrF++.", low=0, high=10)
    beta: int = setting(2, "How many times more recall counts than precision.", low=0, high=100)
    lowercase: bool = setting(False, "Ignore case.")
    whitespace: bool = setting(False, "Count white space as characters.")
    raw: bool = raw_setting("sacrebleu")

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
        return RowScorer(self, BatchMeasure(self._measure), runtime)

    def _measure(self, rows: Sequence[Row]) -> list[Outcome]:
        batch = PairBatch(rows, self, raw=self.raw, lowercase=self.lowercase)
        characters = batch.texts if self.whitespace else ["".join(text.split()) for text in batch.texts]
        counts = _counts(SymbolTexts.of_characters(characters), batch.pairs, self.char_order)
        if self.word_order:
            words = SymbolTexts.of_words(list(map(_words, batch.texts)))
            counts = np.hstack([counts, _counts(words, batch.pairs, self.word_order)])
        best: Integers | slice = slice(None)
        if len(counts) > len(rows):
            best = batch.least(-self.row_values(counts.astype(np.float64))[:, 0])
        outcomes = outcomes_of(counts[best])
        if not self.word_order:
            return outcomes
        return batch.with_script_notes(outcomes, words.lengths[batch.pairs[best, 0]], "word_order=0")


def _counts(texts: SymbolTexts, pairs: Integers, orders: int) -> Integers:
    """Each pair's statistics. An order of which the reference has no n-gram does not count against the candidate."""
    ours, theirs = texts.ngrams(orders)[pairs.T]
    ours = np.where(theirs > 0, ours, 0)
    return np.stack([ours, theirs, shared_ngrams(texts, pairs, orders)], axis=-1).reshape(len(pairs), -1)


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
