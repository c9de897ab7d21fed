"""Exact match."""

from dataclasses import dataclass

from textgauge.metrics.lexical.answer_tokens import Answer, Tokens
from textgauge.metrics.lexical.answers import AnswerMetric


@dataclass(frozen=True, kw_only=True)
class Exact(AnswerMetric):
    """Whether the candidate equals a reference, apart from case, punctuation and how a number is written."""

    kind = "exact"

    def _may_match(self, candidate: Answer, reference: Answer) -> bool:
        return reference.may_hold(candidate) and candidate.may_hold(reference)

    def _match_texts(self, candidate: str, reference: str) -> float:
        return float(candidate == reference)

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        return float(candidate == reference)
