"""The F1 of a short answer's words, as in SQuAD."""

from collections import Counter
from dataclasses import dataclass

from textgauge.metrics.lexical.answer_tokens import Tokens
from textgauge.metrics.lexical.answers import AnswerMetric
from textgauge.metrics.text.characters import split_words


@dataclass(frozen=True, kw_only=True)
class TokenF1(AnswerMetric):
    """The overlap in words and numbers with the best reference, in any order. They are compared as in exact."""

    kind = "token_f1"

    def _match_texts(self, candidate: str, reference: str) -> float:
        return self._match_tokens(split_words(candidate), split_words(reference))

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        if candidate == reference:
            return 1.0
        return 2 * (Counter(candidate) & Counter(reference)).total() / (len(candidate) + len(reference))
