"""chrF and chrF++ (Popović, 2015 and 2017), from sacrebleu's counts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from textgauge.core.metric import Floats, Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.common import ratio, raw_setting, script_notes
from textgauge.metrics.lexical.sacre import RowStatistics
from textgauge.metrics.rowwise import RowScorer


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
        from sacrebleu import CHRF

        counter = CHRF(self.char_order, self.word_order, self.beta, self.lowercase, self.whitespace)
        return RowScorer(self, partial(self._measure, RowStatistics(counter, self.raw)), runtime)

    def _measure(self, statistics: RowStatistics, row: Row) -> Outcome:
        notes = script_notes(row.candidate, len(row.candidate.split()), "word_order=0") if self.word_order else ()
        return Outcome(statistics(row.candidate, self.targets(row)), notes)
