"""Whether a long answer holds a short one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from textgauge.core.settings import setting
from textgauge.metrics.lexical.answer_tokens import ShortAnswer, Tokens
from textgauge.metrics.lexical.answers import AnswerMetric
from textgauge.metrics.text.phrases import occurs_as_words

# In capitals, each is a name or a choice. In lower case it is a word of almost any sentence.
_ALSO_COMMON_WORDS = frozenset("US IT WHO IN OR ME AM AS AT BE HE".split())
# Korean writes its particles and its copula as part of the noun.
_KOREAN_ENDING = "(?:은|는|이|가|을|를|의|에|에서|에게|으?로|와|과|도|만|이?다|입니다|이에요|예요|이?라고|이었다|였다)"


@dataclass(frozen=True, kw_only=True)
class Contains(AnswerMetric):
    """Whether a reference occurs in the candidate as whole words and numbers. They are compared as in exact."""

    kind = "contains"
    former_defaults: ClassVar[Mapping[str, object]] = {"words": False}

    words: bool = setting(True, "Match whole words only, so that 'ten' is not found in 'often'.")

    def _may_match(self, candidate: ShortAnswer, reference: ShortAnswer) -> bool:
        return candidate.may_hold(reference)

    def _match(self, candidate: ShortAnswer, reference: ShortAnswer) -> float:
        if self.words and (word := reference.text) in _ALSO_COMMON_WORDS and " " in candidate.text:
            candidate = ShortAnswer(re.sub(rf"\b(?:{word.lower()}|{word.title()})\b", "", candidate.text))
        return super()._match(candidate, reference)

    def _match_texts(self, candidate: str, reference: str) -> float:
        return float(
            bool(reference) and (occurs_as_words(reference, candidate) if self.words else reference in candidate)
        )

    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        text, wanted = f" {' '.join(candidate)} ", " ".join(reference)
        if not self.words:
            return float(wanted in text)
        if "가" <= wanted[-1] <= "힣":
            return float(re.search(f" {re.escape(wanted)}{_KOREAN_ENDING}? ", text) is not None)
        return float(f" {wanted} " in text)
