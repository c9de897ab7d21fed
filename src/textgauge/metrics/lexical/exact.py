"""Exact match."""

import re
from dataclasses import dataclass

from textgauge.core.metric import Outcome
from textgauge.core.rows import Row
from textgauge.metrics.lexical.answer_tokens import Tokens, skeleton
from textgauge.metrics.lexical.answers import RIGHT, WRONG, AnswerMetric

_WORDS_AND_NUMBERS = re.compile(r"(?:(?:[A-Za-z]++|[0-9]++)(?: |\Z))++")
"""A text in which case cannot matter."""


@dataclass(frozen=True, kw_only=True)
class Exact(AnswerMetric):
    """Whether the candidate equals a reference, apart from case, punctuation and how a number is written."""

    kind = "exact"

    def _measure(self, row: Row) -> Outcome:
        """The row's outcome. Most rows are decided by comparing whole texts, without tokenising them."""
        candidate, references = row.candidate, self.targets(row)
        if candidate in references and candidate.strip():
            return RIGHT
        if (
            self.normalize
            and candidate.lower() in map(str.lower, references)
            and _WORDS_AND_NUMBERS.fullmatch(candidate)
        ):
            return RIGHT
        return super()._measure(row) if skeleton(candidate) in map(skeleton, references) else WRONG

    def _match_texts(self, candidate: str, reference: str) -> float:
        return float(candidate == reference)

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        return float(candidate == reference)
