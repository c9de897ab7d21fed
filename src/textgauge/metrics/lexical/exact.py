"""Exact match."""

from dataclasses import dataclass

from textgauge.metrics.lexical.answers import AnswerMetric


@dataclass(frozen=True, kw_only=True)
class Exact(AnswerMetric):
    """Whether the candidate equals a reference, after SQuAD's normalising."""

    kind = "exact"

    def _match(self, candidate: str, reference: str) -> float:
        return float(candidate == reference)
