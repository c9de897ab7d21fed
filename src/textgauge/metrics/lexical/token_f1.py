"""SQuAD's F1."""

from collections import Counter
from dataclasses import dataclass

from textgauge.metrics.lexical.answers import AnswerMetric
from textgauge.metrics.lexical.squad import split


@dataclass(frozen=True, kw_only=True)
class TokenF1(AnswerMetric):
    """The overlap in words with the best reference, in any order, after SQuAD's normalising."""

    kind = "token_f1"

    def _match(self, candidate: str, reference: str) -> float:
        if candidate == reference:
            return 1.0
        ours, theirs = split(candidate), split(reference)
        return 2 * (Counter(ours) & Counter(theirs)).total() / (len(ours) + len(theirs))
