"""Exact match."""

from dataclasses import dataclass

from textgauge.core.metric import Outcome
from textgauge.core.rows import Row
from textgauge.metrics.lexical.answer_tokens import Tokens, skeleton
from textgauge.metrics.lexical.answers import RIGHT, WRONG, AnswerMetric


@dataclass(frozen=True, kw_only=True)
class Exact(AnswerMetric):
    """Whether the candidate equals a reference, apart from case, punctuation and how a number is written."""

    kind = "exact"

    def _measure(self, row: Row) -> Outcome:
        candidate, references = row.candidate, self.targets(row)
        if candidate in references and candidate.strip():
            return RIGHT
        return super()._measure(row) if skeleton(candidate) in map(skeleton, references) else WRONG

    def _match_texts(self, candidate: str, reference: str) -> float:
        return float(candidate == reference)

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        return float(candidate == reference)
