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
        shared = set(reference).intersection(candidate)
        if not shared:
            return 0.0
        ours, theirs = Counter(filter(shared.__contains__, candidate)), Counter(reference)
        return 2 * sum(map(min, ours.values(), map(theirs.__getitem__, ours))) / (len(candidate) + len(reference))
